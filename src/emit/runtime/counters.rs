//! Global variables that keep a value from one call of a nest to the next.

use inkwell::AtomicOrdering;

use crate::base::op::Compare;
use crate::emit::builder::{IrBuilder, Value, get_call_result};

/// Adds a global variable with `initial_value`, replaces its value by `update` if `needs_update` is true for it, and
/// returns the current value. Racing threads may lose an update. Once `needs_update` is false, they do not contend.
pub fn emit_persistent_value(
    ir: &IrBuilder,
    initial_value: Value,
    needs_update: impl FnOnce(Value) -> Value,
    update: impl FnOnce(Value) -> Value,
) -> Value {
    let global = ir.add_global(initial_value, "polyloom.memory");
    let old_value = ir.load_atomic(initial_value.get_type(), global);
    ir.emit_if_value(needs_update(old_value), old_value, || {
        let new_value = update(old_value);
        ir.store_atomic(global, new_value, AtomicOrdering::Monotonic);
        new_value
    })
}

/// Adds `amount` to a persistent sum, and returns an `i1` that is true once the sum has reached `threshold`.
pub fn emit_accumulate(ir: &IrBuilder, amount: Value, threshold: Value) -> Value {
    let is_below = |sum| ir.compare(Compare::Slt, sum, threshold);
    let sum = emit_persistent_value(ir, threshold.get_type().const_zero(), is_below, |sum| {
        get_call_result(ir.call_intrinsic("sadd.sat", &[sum.get_type()], &[sum, amount]))
    });
    ir.is_zero(is_below(sum))
}
