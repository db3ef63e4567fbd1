//! The calling convention of the entry and the versions: their signatures, their result slots and their exit.

use inkwell::types::{BasicTypeEnum, FunctionType, StructType};
use itertools::Itertools;

use super::body::BodyEmitter;
use super::builder::{Function, I32, IrBuilder, Value, expect_built};
use super::functions::VersionContext;
use super::memory::get_memory_type;
use super::runtime::float_environment::FloatEnvironment;
use super::status::{Exit, get_status_code};
use super::version::Version;
use crate::base::op::{Binary, Cast, FastMath};
use crate::base::{Op, Scalar};
use crate::kernel::{FallbackReason, InstructionList, Type};
use crate::llvm::RegionInterface;
use crate::llvm::host;

/// Returns the struct of the status and the live-outs, the entry's signature, and that of the versions. A version
/// stores the struct to its last parameter: x86 inlines no call that returns one into a function with other target
/// features.
pub fn get_signatures(
    ir: &IrBuilder,
    interface: &RegionInterface,
) -> (StructType<'static>, FunctionType<'static>, FunctionType<'static>) {
    let values = |raw: &[_]| raw.iter().map(|&value| unsafe { Value::new(value) }).collect_vec();
    // A result is kept in a stack slot, where an integer fills whole bytes.
    let get_slot_type = |value: Value| match value.get_type() {
        BasicTypeEnum::IntType(integer) => {
            ir.get_type(get_memory_type(Type::scalar(Scalar::Int(integer.get_bit_width() as u8))))
        }
        other => other,
    };
    let results =
        [ir.get_type(I32)].into_iter().chain(values(&interface.live_outs).into_iter().map(get_slot_type)).collect_vec();
    let (result_type, live_ins) = (ir.context.struct_type(&results, false), values(&interface.live_ins));
    let with_results = [&live_ins[..], &[ir.get_type(Type::POINTER).const_zero()]].concat();
    (
        result_type,
        ir.get_signature(Some(result_type.into()), &live_ins, false),
        ir.get_signature(None, &with_results, false),
    )
}

/// The entry or a version, while it is being emitted.
pub struct Frame {
    pub ir: IrBuilder,
    result_type: StructType<'static>,
    /// The stack slots of the status code and the live-outs, with their types.
    results: Vec<(Value, BasicTypeEnum<'static>)>,
    exit: Exit,
}

impl Frame {
    pub fn new(ir: IrBuilder, result_type: StructType<'static>) -> Self {
        let results = result_type.get_field_types_iter().map(|ty| (ir.alloca(ty), ty)).collect_vec();
        let exit = Exit { block: ir.append_block("exit"), status_slot: results[0].0 };
        ir.store(exit.status_slot, ir.const_i32(get_status_code(None)));
        Self { ir, result_type, results, exit }
    }

    pub fn emit_block(&self, context: VersionContext, block: &InstructionList) {
        let live_ins = self.ir.get_function().get_params();
        let live_out_slots = self.results[1..].iter().map(|&(slot, _)| slot).collect_vec();
        BodyEmitter::new(&self.ir, context, &live_ins, &live_out_slots, self.exit).emit_block(block);
    }

    /// Fails unless floating-point operations give the same results here and in the new code. Returns `None`, and
    /// emits nothing, if `version` has no floating-point arithmetic.
    pub fn require_default_float_mode(&self, module: host::Module, version: &Version) -> Option<FloatEnvironment> {
        let (ir, kernel) = (&self.ir, &version.kernel);
        let only_moves_bits =
            |op: &Op| matches!(op, Op::Select(_) | Op::Freeze | Op::FNeg(_) | Op::Cast(Cast::BitCast));
        let has_arithmetic = kernel.has_float_operation(|op| !only_moves_bits(op));
        let environment = (has_arithmetic && !module.triple().is_empty()).then(|| FloatEnvironment::emit_read(ir))?;
        let fail_if = |condition| {
            let (failure, success) = (ir.append_block("float.mode"), ir.append_block("after"));
            ir.branch(condition, failure, success);
            ir.switch_to_block(failure);
            self.exit.emit_failure(ir, FallbackReason::FloatMode);
            ir.switch_to_block(success);
        };
        fail_if(environment.emit_is_unusual(ir));
        let may_fuse = |op: &Op| match op {
            Op::Binary(Binary::FMul, flags) => flags.allows(FastMath::CONTRACT),
            _ => matches!(op, Op::Intrinsic(name, _) if name == "fmuladd"),
        };
        let is_for_lto = ["EnableSplitLTOUnit", "ThinLTO"].into_iter().any(|flag| module.has_flag(flag));
        if is_for_lto && !version.target.fused_multiply_add && kernel.has_float_operation(may_fuse) {
            environment.emit_fusion_probe(ir, fail_if);
        }
        Some(environment)
    }

    /// Calls `callee` with the same arguments and returns its results. If it fails, the exception flags are restored
    /// from `environment`, because the guard and speculative execution may compute what the original does not.
    pub fn emit_delegation(&self, callee: Function, environment: Option<FloatEnvironment>) {
        let ir = &self.ir;
        let slot = ir.alloca(self.result_type.into());
        ir.call(callee, &[ir.get_function().get_params(), vec![slot]].concat());
        let returned = ir.extract_fields(ir.load(self.result_type.into(), slot));
        if let Some(environment) = environment {
            ir.emit_if(ir.is_not_zero(returned[0]), || environment.emit_restore(ir));
        }
        for (&(slot, _), value) in self.results.iter().zip(returned) {
            ir.store(slot, value);
        }
        ir.jump(self.exit.block);
        ir.switch_to_block(ir.append_block("unreachable"));
    }

    /// Emits the exit block. `on_exit` receives the status code before the function returns.
    pub fn finish(&self, on_exit: impl FnOnce(Value)) -> Function {
        let ir = &self.ir;
        ir.jump(self.exit.block);
        ir.switch_to_block(self.exit.block);
        let values = self.results.iter().map(|&(slot, ty)| ir.load(ty, slot)).collect_vec();
        on_exit(values[0]);
        let aggregate = values.into_iter().zip(0..).fold(self.result_type.get_poison(), |aggregate, (value, index)| {
            expect_built(ir.builder.build_insert_value(aggregate, value, index, "")).into_struct_value()
        });
        let returned = ir.get_function().get_type().get_return_type().map(|_| aggregate.into());
        if returned.is_none() {
            ir.store(ir.get_function().get_last_param().expect("a version has a result parameter"), aggregate.into());
        }
        ir.emit_return(returned);
        ir.get_function()
    }
}
