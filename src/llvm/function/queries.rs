//! Queries to LLVM's analyses and debug info.
//!
//! SAFETY, for every block in this file: each reference comes from the valid function, and its kind is checked where
//! the callee requires one.
//!
//! SAFETY, for every block in this file: each reference comes from the valid function, and its kind is checked
//! where the callee needs one.

use std::ffi::{CStr, c_char, c_uint, c_void};

use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMMetadataRef, LLVMValueRef};
use llvm_sys::target::{LLVMByteOrder, LLVMByteOrdering, LLVMGetModuleDataLayout, LLVMPointerSize, LLVMTargetDataRef};

use super::{FunctionView, IrLoopId};
use crate::base::{Scalar, SourceLocation};
use crate::llvm::code::{IrValue, ValueKind};
use crate::llvm::frames::{Frame, list_frames};
use crate::llvm::strings::{get_value_name, read_counted_string};

unsafe extern "C" {
    fn polyloom_get_loop_location(analyses: *mut c_void, header: LLVMBasicBlockRef) -> LLVMMetadataRef;
    fn polyloom_loop_has_property(analyses: *mut c_void, header: LLVMBasicBlockRef, property: *const c_char) -> bool;
    fn polyloom_may_alias(
        analyses: *mut c_void,
        first: LLVMValueRef,
        first_operand: c_uint,
        second: LLVMValueRef,
        second_operand: c_uint,
        scopes: bool,
        types: bool,
    ) -> bool;
    fn polyloom_may_write(instruction: LLVMValueRef) -> bool;
    fn polyloom_may_clobber(analyses: *mut c_void, writer: LLVMValueRef, load: LLVMValueRef) -> bool;
    fn polyloom_is_dereferenceable(load: LLVMValueRef) -> bool;
    fn polyloom_get_variable_name(value: LLVMValueRef, length: &mut usize) -> *const c_char;
}

/// The kinds of metadata that an alias query may use.
#[derive(Clone, Copy)]
pub struct AliasMetadata {
    /// `noalias` scopes, which hold only within one execution of their scope.
    pub scopes: bool,
    /// Type-based tags, which do not prove two accesses disjoint: flang's hold for one call but survive inlining, and
    /// in C a store gives allocated memory a new type.
    pub types: bool,
}

impl FunctionView {
    pub fn name(&self) -> String {
        unsafe { get_value_name(self.raw) }
    }

    /// Returns the qualified source name of the function.
    pub fn get_qualified_name(&self) -> String {
        let frames = unsafe { list_frames(self.raw, std::ptr::null_mut()) };
        frames.into_iter().flat_map(|frame| frame.names).next().unwrap_or_default()
    }

    /// Returns the inlining stack of `loop_id`, innermost first. The last frame is that of this function.
    pub fn list_loop_frames(&self, loop_id: IrLoopId) -> Vec<Frame> {
        unsafe { list_frames(self.raw, self.get_loop_metadata_location(loop_id)) }
    }

    fn get_data_layout(&self) -> LLVMTargetDataRef {
        unsafe { LLVMGetModuleDataLayout(LLVMGetGlobalParent(self.raw)) }
    }

    /// Returns the type of a pointer in the default address space.
    pub fn pointer_type(&self) -> Scalar {
        Scalar::Pointer(8 * unsafe { LLVMPointerSize(self.get_data_layout()) }.min(16) as u8)
    }

    /// Returns true if the target is little-endian and its pointers have 32 or 64 bits.
    pub fn has_supported_layout(&self) -> bool {
        matches!(self.pointer_type(), Scalar::Pointer(32 | 64))
            && unsafe { LLVMByteOrder(self.get_data_layout()) } == LLVMByteOrdering::LLVMLittleEndian
    }

    fn get_raw_header(&self, loop_id: IrLoopId) -> LLVMBasicBlockRef {
        self.blocks[self.loops[loop_id].header].raw
    }

    /// Returns true if the `llvm.loop` metadata of `loop_id` contains `property`.
    pub fn loop_has_property(&self, loop_id: IrLoopId, property: &CStr) -> bool {
        unsafe { polyloom_loop_has_property(self.analyses, self.get_raw_header(loop_id), property.as_ptr()) }
    }

    fn get_loop_metadata_location(&self, loop_id: IrLoopId) -> LLVMMetadataRef {
        unsafe { polyloom_get_loop_location(self.analyses, self.get_raw_header(loop_id)) }
    }

    /// Returns true if every loop of the function has `llvm.loop.unroll.disable`.
    pub fn disables_all_unrolling(&self) -> bool {
        *self.disables_all_unrolling.get_or_init(|| {
            self.loops.keys().all(|loop_id| self.loop_has_property(loop_id, c"llvm.loop.unroll.disable"))
        })
    }

    pub fn get_loop_location(&self, loop_id: IrLoopId) -> SourceLocation {
        convert_location(self.get_loop_metadata_location(loop_id))
    }

    /// Returns the location of the instruction `value` or, if it has none, that of its innermost loop.
    pub fn get_location(&self, value: IrValue) -> SourceLocation {
        let definition = &self.code()[value];
        let Some(block) = definition.block else { return SourceLocation::default() };
        let location = convert_location(unsafe { LLVMInstructionGetDebugLoc(definition.raw) });
        match self.blocks[block].innermost_loop {
            Some(loop_id) if location.line == 0 => self.get_loop_location(loop_id),
            _ => location,
        }
    }

    /// Returns the name of `value` in debug info, or else in the IR, without the suffixes that passes add. May be
    /// empty.
    pub fn get_source_name(&self, value: IrValue) -> String {
        let raw = self.code()[value].raw;
        let variable = match unsafe { LLVMIsConstant(raw) } {
            0 => unsafe { read_counted_string(|length| polyloom_get_variable_name(raw, length)) },
            _ => String::new(),
        };
        let name = if variable.is_empty() { unsafe { get_value_name(raw) } } else { variable };
        name.split('.').next().filter(|&stem| stem != "indvars").unwrap_or_default().into()
    }

    /// Returns true if two accesses may overlap, in any iterations. Each is an instruction and the index of its address
    /// operand.
    pub fn may_alias(&self, first: (IrValue, usize), second: (IrValue, usize), metadata: AliasMetadata) -> bool {
        let AliasMetadata { scopes, types } = metadata;
        let raw = |(access, operand): (IrValue, usize)| {
            let definition = &self.code()[access];
            assert!(matches!(
                definition.kind,
                ValueKind::Load | ValueKind::Store | ValueKind::Fill | ValueKind::Copy { .. }
            ));
            assert!(operand < definition.operands.len());
            definition.raw
        };
        unsafe {
            polyloom_may_alias(
                self.analyses,
                raw(first),
                first.1 as c_uint,
                raw(second),
                second.1 as c_uint,
                scopes,
                types,
            )
        }
    }

    fn get_raw_load(&self, load: IrValue) -> LLVMValueRef {
        assert_eq!(self.code()[load].kind, ValueKind::Load);
        self.code()[load].raw
    }

    /// Returns true if `instruction` may modify the memory that the earlier `load` has read.
    pub fn may_clobber(&self, instruction: IrValue, load: IrValue) -> bool {
        let definition = &self.code()[instruction];
        definition.block.is_some()
            && unsafe {
                polyloom_may_write(definition.raw)
                    && polyloom_may_clobber(self.analyses, definition.raw, self.get_raw_load(load))
            }
    }

    /// Returns true if `load` cannot fault wherever its address is available.
    pub fn is_dereferenceable(&self, load: IrValue) -> bool {
        unsafe { polyloom_is_dereferenceable(self.get_raw_load(load)) }
    }

    pub fn is_global(&self, value: IrValue) -> bool {
        unsafe { !LLVMIsAGlobalVariable(self.code()[value].raw).is_null() }
    }

    /// Returns true if the type-based alias metadata of `access` describes a member of a struct.
    pub fn is_member_access(&self, access: IrValue) -> bool {
        let definition = &self.code()[access];
        unsafe {
            let kind = LLVMGetMDKindIDInContext(LLVMGetTypeContext(LLVMTypeOf(self.raw)), c"tbaa".as_ptr(), 4);
            let tag = definition.block.map_or(std::ptr::null_mut(), |_| LLVMGetMetadata(definition.raw, kind));
            !tag.is_null() && LLVMGetNumOperands(tag) >= 2 && LLVMGetOperand(tag, 0) != LLVMGetOperand(tag, 1)
        }
    }
}

/// Returns the innermost location in the inlining stack of `location` that is in the file of the outermost function.
fn convert_location(debug_location: LLVMMetadataRef) -> SourceLocation {
    let non_null = |debug_location: LLVMMetadataRef| (!debug_location.is_null()).then_some(debug_location);
    let chain = std::iter::successors(non_null(debug_location), |&frame| {
        non_null(unsafe { LLVMDILocationGetInlinedAt(frame) })
    });
    let locations: Vec<_> = chain
        .map(|frame| unsafe {
            let file = non_null(LLVMDIScopeGetFile(LLVMDILocationGetScope(frame)))
                .map(|file| read_counted_string(|length: &mut c_uint| LLVMDIFileGetFilename(file, length)));
            SourceLocation {
                file: file.unwrap_or_default(),
                line: LLVMDILocationGetLine(frame),
                column: LLVMDILocationGetColumn(frame),
            }
        })
        .collect();
    let outermost_file = locations.last().map(|location| location.file.clone());
    locations.into_iter().find(|location| Some(&location.file) == outermost_file.as_ref()).unwrap_or_default()
}
