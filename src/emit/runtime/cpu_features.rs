//! Detects, once, which [`Extension`]s an x86-64 processor and its operating system support.
//! It uses `cpuid` directly, so that programs need no further library.

use super::counters::emit_persistent_value;
use crate::base::SourceLocation;
use crate::base::op::{Binary, Cast, Compare};
use crate::base::platform::Extension;
use crate::emit::builder::{Function, I32, IrBuilder, Value, get_call_result};
use crate::emit::functions::Functions;

const DETECTOR: &str = "polyloom.extension";

/// Bits of `ecx` for leaf 1: FMA, OSXSAVE, AVX and F16C.
const OSXSAVE_AND_AVX: u32 = 1 << 27 | 1 << 28;
const FMA_AND_F16C: u32 = 1 << 12 | 1 << 29;
/// Bits of `ebx` for leaf 7: AVX2, and AVX-512's F, DQ, BW and VL.
const AVX2: u32 = 1 << 5;
const AVX512: u32 = 1 << 16 | 1 << 17 | 1 << 30 | 1 << 31;
/// Bits of `XCR0`: the registers that the operating system saves.
const YMM_STATE: u32 = 0b110;
const ZMM_STATE: u32 = 0b1110_0000;

/// Returns the `i32` discriminant of the widest supported extension, or zero. All nests of a module share one detector.
pub fn emit_widest_extension(ir: &IrBuilder, functions: &Functions, nest_location: &SourceLocation) -> Value {
    let detector = ir.module.get_function(DETECTOR).unwrap_or_else(|| define_detector(ir, functions, nest_location));
    get_call_result(ir.call(detector, &[]))
}

fn define_detector(caller: &IrBuilder, functions: &Functions, nest_location: &SourceLocation) -> Function {
    let ir = functions.start_function(
        DETECTOR,
        "dispatch",
        caller.get_signature(Some(caller.get_type(I32)), &[], false),
        nest_location,
    );
    // The result plus one, or zero before the first call.
    let cached = emit_persistent_value(
        &ir,
        ir.const_i32(0),
        |cached| ir.is_zero(cached),
        |_| ir.binary(Binary::Add, emit_detection(&ir), ir.const_i32(1)),
    );
    ir.emit_return(Some(ir.binary(Binary::Sub, cached, ir.const_i32(1))));
    ir.get_function()
}

fn emit_detection(ir: &IrBuilder) -> Value {
    let cpuid = |leaf| {
        emit_instruction(ir, "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}", &[ir.const_i32(leaf), ir.const_i32(0)])
    };
    let has_bits = |register, bits| {
        ir.compare(Compare::Eq, ir.binary(Binary::And, register, ir.const_i32(bits)), ir.const_i32(bits))
    };
    let and = |left, right| ir.binary(Binary::And, left, right);
    let (max_leaf, basic) = (cpuid(0)[0], cpuid(1)[2]);
    ir.emit_if_value(
        and(ir.compare(Compare::Uge, max_leaf, ir.const_i32(7)), has_bits(basic, OSXSAVE_AND_AVX)),
        ir.const_i32(0),
        || {
            let (extended, saved) =
                (cpuid(7)[1], emit_instruction(ir, "xgetbv", "={ax},={dx},{cx}", &[ir.const_i32(0)])[0]);
            let avx2 = and(has_bits(extended, AVX2), has_bits(saved, YMM_STATE));
            let avx512 = and(
                and(avx2, has_bits(basic, FMA_AND_F16C)),
                and(has_bits(extended, AVX512), has_bits(saved, ZMM_STATE)),
            );
            const { assert!(Extension::Avx2 as u32 == 1) };
            ir.select(avx512, ir.const_i32(Extension::Avx512 as u32), ir.cast(Cast::ZExt, avx2, I32))
        },
    )
}

/// Emits `instruction` as inline assembly, and returns its `i32` outputs.
fn emit_instruction(ir: &IrBuilder, instruction: &str, constraints: &str, inputs: &[Value]) -> Vec<Value> {
    let outputs = ir.context.struct_type(&vec![ir.get_type(I32); constraints.matches('=').count()], false);
    ir.extract_fields(get_call_result(ir.call_assembly(instruction, constraints, outputs.into(), inputs)))
}
