//! A function's instructions, and the values that they use, as plain data.

use std::ops::Index;

use llvm_sys::prelude::LLVMValueRef;

use crate::base::op::{Binary, FastMath};
use crate::base::{Op, PrimaryMap, Scalar};
use crate::define_id;

define_id!(
    /// A reachable basic block. Blocks are numbered in reverse postorder.
    BlockId,
    "block"
);
define_id!(
    /// An instruction, an argument or a constant. Instructions come first, in the order of their blocks.
    IrValue,
    "%"
);

#[derive(Default)]
pub struct Code {
    pub(super) values: PrimaryMap<IrValue, Definition>,
    pub(super) instructions: PrimaryMap<BlockId, Vec<IrValue>>,
}

pub struct Definition {
    pub raw: LLVMValueRef,
    pub ty: IrType,
    /// `None` unless the value is an instruction.
    pub block: Option<BlockId>,
    pub kind: ValueKind,
    pub operands: Vec<IrValue>,
    pub users: Vec<IrValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IrType {
    Scalar(Scalar),
    Vector(Scalar, usize),
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// An argument, a global, or a constant whose bits are not known.
    Opaque,
    /// The bits of each lane. An undefined lane is zero.
    Constant(Vec<u128>),
    Undefined,
    Apply(Op, PoisonFlags),
    /// The first operand, plus `offset` bytes, plus each other operand times its scale.
    Address {
        offset: i64,
        scales: Vec<i64>,
    },
    /// The overflow flag of `operation`, which is an addition, a subtraction or a multiplication.
    Overflows {
        operation: Binary,
        signed: bool,
    },
    /// The incoming block of each operand.
    Phi(Vec<BlockId>),
    Load,
    /// Operands: the value and the address.
    Store,
    /// `memset`. Operands: the address, the byte and the length.
    Fill,
    /// `memcpy` or `memmove`. Operands: the destination, the source and the length.
    Copy {
        may_overlap: bool,
    },
    /// The shuffle mask: for each result lane, an index into the concatenated lanes of the operands.
    Shuffle(Vec<usize>),
    Call(Call),
    Alloca,
    /// `llvm.lifetime.start` or `llvm.lifetime.end` of the operand.
    Lifetime {
        starts: bool,
    },
    /// `llvm.experimental.noalias.scope.decl`, which starts a new instance of a `noalias` scope.
    NoAliasScope,
    /// An assumption or an annotation, which may be dropped.
    Hint,
    /// A branch. If it has an operand, the first successor is taken when that is true.
    Branch,
    /// The case value of each successor except the first, which is the default.
    Switch(Vec<u128>),
    /// An instruction that cannot be lifted, with the reason for its remark.
    Unsupported(&'static str),
}

/// The poison-generating flags of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PoisonFlags {
    pub no_signed_wrap: bool,
    /// The division or shift has no remainder.
    pub exact: bool,
    /// `nneg` or `samesign`: the signed form of the operation gives the same result.
    pub as_signed: bool,
    /// The operands of the `or` share no set bit, so it equals an addition.
    pub disjoint: bool,
}

/// A call, other than to an intrinsic that has its own [`ValueKind`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// Empty for inline assembly and a call through a pointer.
    pub callee: String,
    pub flags: FastMath,
    /// The callee neither throws nor runs forever.
    pub always_returns: bool,
    pub accesses_memory: bool,
    /// The callee is the C library's function of that name.
    pub is_library_function: bool,
    /// A new call to `callee` is equivalent: this one has no operand bundle, and is neither convergent nor `strictfp`.
    pub is_duplicable: bool,
}

impl Code {
    /// Returns the instructions of `block` in order, from its PHIs to its terminator.
    pub fn instructions(&self, block: BlockId) -> &[IrValue] {
        &self.instructions[block]
    }

    pub fn terminator(&self, block: BlockId) -> IrValue {
        *self.instructions[block].last().expect("a block has a terminator")
    }

    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = IrValue> {
        self.instructions[block].iter().copied().take_while(|&value| matches!(self[value].kind, ValueKind::Phi(_)))
    }

    /// Returns the incoming blocks and values of `phi`. The result is empty if `phi` is not a PHI.
    pub fn incoming(&self, phi: IrValue) -> impl Iterator<Item = (BlockId, IrValue)> {
        let blocks = if let ValueKind::Phi(blocks) = &self[phi].kind { blocks.as_slice() } else { &[] };
        blocks.iter().copied().zip(self[phi].operands.iter().copied())
    }

    pub fn get_incoming_value(&self, phi: IrValue, from: BlockId) -> IrValue {
        self.incoming(phi).find(|&(block, _)| block == from).expect("a predecessor of the PHI's block").1
    }

    /// Returns the signed value of `value` if it is a scalar integer or pointer constant.
    pub fn as_integer(&self, value: IrValue) -> Option<i128> {
        match (&self[value].kind, self[value].ty) {
            (ValueKind::Constant(lanes), IrType::Scalar(ty)) if !ty.is_float() => Some(ty.sign_extend(lanes[0])),
            _ => None,
        }
    }
}

impl Index<IrValue> for Code {
    type Output = Definition;
    fn index(&self, value: IrValue) -> &Definition {
        &self.values[value]
    }
}

impl IrType {
    /// Returns the type of each lane.
    pub fn element(self) -> Option<Scalar> {
        match self {
            Self::Scalar(element) | Self::Vector(element, _) => Some(element),
            Self::Other => None,
        }
    }

    pub(super) fn with_pointer_type(self, pointer: Scalar) -> Self {
        match self {
            Self::Scalar(Scalar::Pointer(_)) => Self::Scalar(pointer),
            Self::Vector(Scalar::Pointer(_), lanes) => Self::Vector(pointer, lanes),
            _ => self,
        }
    }

    pub fn lanes(self) -> usize {
        if let Self::Vector(_, lanes) = self { lanes } else { 1 }
    }

    /// Returns the width of a scalar integer or pointer type.
    pub fn integer_bits(self) -> Option<u32> {
        if let Self::Scalar(ty) = self { (!ty.is_float()).then(|| ty.bits()) } else { None }
    }
}
