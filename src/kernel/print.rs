//! Prints a kernel, one instruction per line.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::{Expression, Instruction, Kernel, LoopMode, MemoryOperand, Type};
use crate::base::text::{format_constant, format_location_suffix, format_operation};

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_block(f, "size-check", &self.size_check, 0)?;
        self.write_block(f, "body", &self.body, 0)
    }
}

impl Kernel {
    fn write_block(&self, f: &mut Formatter<'_>, heading: &str, block: &[Instruction], indent: usize) -> fmt::Result {
        writeln!(f, "{:indent$}{heading}", "")?;
        block.iter().try_for_each(|instruction| self.write_instruction(f, instruction, indent + 2))
    }

    fn write_instruction(&self, f: &mut Formatter<'_>, instruction: &Instruction, indent: usize) -> fmt::Result {
        let line = match instruction {
            Instruction::Define(register, expression) => {
                let ty = self.registers[*register];
                format!("{register}: {ty} = {}", format_expression(ty, expression))
            }
            Instruction::Assign(variable, value) => format!("{variable} = {value}"),
            Instruction::Store { destination, value } => format!("store {value} to {destination}"),
            Instruction::If { condition, then, otherwise } if then.is_empty() => {
                return self.write_block(f, &format!("unless {condition}"), otherwise, indent);
            }
            Instruction::If { condition, then, otherwise } => {
                self.write_block(f, &format!("if {condition}"), then, indent)?;
                return if otherwise.is_empty() { Ok(()) } else { self.write_block(f, "else", otherwise, indent) };
            }
            Instruction::For { iterator, first, last, mode, body } => {
                let mode = match mode {
                    LoopMode::Serial => String::new(),
                    LoopMode::Parallel(condition) => format!(" parallel if {condition}"),
                };
                return self.write_block(f, &format!("for {iterator} in {first}..={last}{mode}"), body, indent);
            }
            Instruction::While { test, condition, body } => {
                self.write_block(f, "test", test, indent)?;
                return self.write_block(f, &format!("while {condition}"), body, indent);
            }
            Instruction::Copy { to, from, bytes } => format!("copy {bytes} bytes from {from} to {to}"),
            Instruction::Fill { to, byte, bytes } => format!("fill {bytes} bytes at {to} with {byte}"),
            Instruction::Free(pointer) => format!("free {pointer}"),
            Instruction::Fail(reason) => format!("fail {reason}"),
            Instruction::Location(location) => format!("#{}", format_location_suffix(location)),
        };
        writeln!(f, "{:indent$}{line}", "")
    }
}

fn format_expression(ty: Type, expression: &Expression) -> String {
    match expression {
        Expression::Constant(lanes) if lanes.iter().all_equal() => format_constant(ty.scalar, lanes[0]),
        Expression::Constant(lanes) => {
            format!("<{}>", lanes.iter().map(|&bits| format_constant(ty.scalar, bits)).format(", "))
        }
        Expression::LiveIn(index) => format!("live-in {index}"),
        Expression::LiveOut(index) => format!("live-out {index}"),
        Expression::Apply(op, operands) => format_operation(op, operands),
        Expression::Get(variable) => variable.to_string(),
        Expression::Load(source) => format!("load {source}"),
        Expression::LoadInvariant(source) => format!("load invariant {source}"),
        Expression::Splat(value) => format!("splat {value}"),
        Expression::Shuffle(left, right, lanes) => format!("shuffle {left}, {right} by {lanes:?}"),
        Expression::Extract { vector, lane } => format!("{vector}[{lane}]"),
        Expression::Assemble(lanes) => format!("<{}>", lanes.iter().format(", ")),
        Expression::Any(mask) => format!("any {mask}"),
        Expression::Every(mask) => format!("every {mask}"),
        Expression::Allocate(bytes) => format!("allocate {bytes}"),
        Expression::ThreadCount => "thread-count".to_owned(),
        Expression::ThreadNumber => "thread-number".to_owned(),
        Expression::AccumulateBenefit { amount, goal } => format!("accumulate {amount} up to {goal}"),
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.lanes == 1 { self.scalar.fmt(f) } else { write!(f, "<{} x {}>", self.lanes, self.scalar) }
    }
}

impl Display for MemoryOperand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.address)?;
        self.mask.iter().try_for_each(|mask| write!(f, " mask {mask}"))?;
        if self.align > 1 { write!(f, " align {}", self.align) } else { Ok(()) }
    }
}
