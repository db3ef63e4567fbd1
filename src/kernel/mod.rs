//! The low-level form: structured control flow around straight-line vector code, ready to be emitted as IR.
//! This module does not depend on scops, isl or LLVM.

mod builder;
pub mod interpreter;
mod print;
mod split_vectors;

pub use builder::Builder;

use crate::base::{Op, PrimaryMap, Scalar, SourceLocation};
use crate::define_id;

define_id!(
    /// An SSA value. Its scope extends from its definition to the end of that block, nested blocks included.
    Register,
    "r"
);
define_id!(
    /// A mutable variable. It can be assigned in any block, and must be assigned before it is read.
    Variable,
    "x"
);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    pub registers: PrimaryMap<Register, Type>,
    pub variables: PrimaryMap<Variable, Type>,
    /// The profitability check, which is emitted in the caller. It has no stores, and shares no register with `body`.
    pub size_check: InstructionList,
    /// The run-time checks, followed by the loops. The kernel succeeds if control reaches the end.
    pub body: InstructionList,
}

/// A scalar type if `lanes` is 1, else a vector type, which may be wider than the target's vector registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: usize,
}

pub type InstructionList = Vec<Instruction>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Instruction {
    Define(Register, Expression),
    Assign(Variable, Register),
    Store {
        destination: MemoryOperand,
        value: Register,
    },
    If {
        condition: Register,
        then: InstructionList,
        otherwise: InstructionList,
    },
    /// Runs `body` with the `i64` `iterator` set to each value of `first..=last`.
    For {
        iterator: Register,
        first: Register,
        last: Register,
        mode: LoopMode,
        body: InstructionList,
    },
    /// Runs `body` while `condition` is true. `test` defines `condition`, and runs before each iteration.
    While {
        test: InstructionList,
        condition: Register,
        body: InstructionList,
    },
    /// `memmove`. `bytes` is an `i64`.
    Copy {
        to: Register,
        from: Register,
        bytes: Register,
    },
    /// `memset`. `byte` is an `i8`, and `bytes` is an `i64`.
    Fill {
        to: Register,
        byte: Register,
        bytes: Register,
    },
    /// Releases the result of [`Expression::Allocate`].
    Free(Register),
    /// Falls back to the original code. The kernel must not have written program memory or hold an allocation.
    Fail(FallbackReason),
    /// Sets the debug location of the following instructions.
    Location(SourceLocation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopMode {
    Serial,
    /// Iterations may run concurrently on several threads if this `i1` is true. An iteration must not read a variable
    /// that is assigned outside it.
    Parallel(Register),
}

/// The reason why a kernel falls back to the original code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum FallbackReason {
    TooSmall,
    Overlap,
    Wrap,
    SideExit,
    Stride,
    NoMemory,
    /// A floating-point trap is enabled, or the original would use another rounding mode or contraction.
    FloatMode,
}

/// The memory that a load or a store accesses. No alignment is assumed beyond `align`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryOperand {
    /// One pointer for consecutive lanes, or a vector with a pointer for each lane.
    pub address: Register,
    /// One `i1` for each lane. Inactive lanes access no memory, and load as zero.
    pub mask: Option<Register>,
    pub align: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expression {
    /// The bits of each lane.
    Constant(Vec<u128>),
    LiveIn(usize),
    /// The address of the stack slot of the live-out with this index.
    LiveOut(usize),
    /// A lane-wise operation. All operands have the lane count of the result.
    Apply(Op, Vec<Register>),
    /// The current value of the variable.
    Get(Variable),
    Load(MemoryOperand),
    /// A load of memory that the kernel never writes, which may therefore move across stores.
    LoadInvariant(MemoryOperand),
    Splat(Register),
    /// Selects lanes from two vectors of the same type. The indices refer to their concatenation.
    Shuffle(Register, Register, Vec<u32>),
    /// The element of `vector` at the `i64` index `lane`.
    Extract {
        vector: Register,
        lane: Register,
    },
    /// A vector of these scalars.
    Assemble(Vec<Register>),
    /// An `i1` that is true if any lane of the mask is active.
    Any(Register),
    /// An `i1` that is true if all lanes of the mask are active.
    Every(Register),
    /// A pointer to this many (`i64`) uninitialized bytes, aligned to 64, or null on failure. A kernel holds at most one
    /// allocation at a time, because the allocator identifies an owner by its stack frame.
    Allocate(Register),
    /// The maximum number of threads of a parallel loop, as an `i64`.
    ThreadCount,
    /// The index of the current thread, as an `i64`.
    ThreadNumber,
    /// Adds the `i64` `amount` to a saturating sum that persists across calls. Is true if the sum has reached `goal`.
    AccumulateBenefit {
        amount: Register,
        goal: Register,
    },
}

impl Kernel {
    /// Returns true if the body applies an operation with a floating-point operand or result for which `is_match` holds.
    pub fn has_float_operation(&self, is_match: impl Fn(&Op) -> bool) -> bool {
        let is_float = |register: &Register| self.registers[*register].scalar.is_float();
        let mut pending: Vec<_> = self.body.iter().collect();
        while let Some(instruction) = pending.pop() {
            match instruction {
                Instruction::Define(result, Expression::Apply(op, operands))
                    if operands.iter().chain([result]).any(is_float) && is_match(op) =>
                {
                    return true;
                }
                Instruction::If { then: first, otherwise: second, .. }
                | Instruction::While { test: first, body: second, .. } => pending.extend(first.iter().chain(second)),
                Instruction::For { body, .. } => pending.extend(body),
                _ => {}
            }
        }
        false
    }
}

impl Type {
    pub const BOOL: Self = Self::scalar(Scalar::BOOL);
    pub const INDEX: Self = Self::scalar(Scalar::INDEX);
    pub const POINTER: Self = Self::scalar(Scalar::POINTER);

    pub const fn scalar(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }

    pub const fn vector(scalar: Scalar, lanes: usize) -> Self {
        Self { scalar, lanes }
    }
}

impl MemoryOperand {
    pub fn unmasked(address: Register) -> Self {
        Self { address, mask: None, align: 1 }
    }
}
