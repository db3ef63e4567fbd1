//! Safe, read-only views of a function's IR and of LLVM's analyses, and the interface to the host compiler. Blocks,
//! loops and values are numbered in a deterministic order, so that no result depends on an address.

mod code;

mod frames;
mod function;
pub mod host;
mod interface;
mod opcode;

mod scev;
mod selection;
mod strings;

pub use code::{BlockId, Call, Code, IrType, IrValue, PoisonFlags, ValueKind};

pub use frames::Frame;
pub use function::{AliasMetadata, FunctionView, IrLoopId, TerminatorKind, UNSUPPORTED_TYPE};
pub use interface::RegionInterface;
pub use opcode::get_opcode;

pub use scev::{ScalarEvolution, Scev, ScevKind};
pub use strings::to_c_string;
