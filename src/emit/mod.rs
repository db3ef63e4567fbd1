//! Translates kernels to LLVM IR. An [`OutlinedKernel`] is built next to the original function, which only [`splice`]
//! changes.
//!
//! An outlined kernel has an entry function, which is inlined where the region starts. It runs the size check, then
//! calls the best version for the processor. Each function takes the region's live-ins, and returns a status code and
//! the live-outs.

mod body;
mod builder;
mod captures;
mod float;
mod frame;
mod functions;
mod loops;
mod memory;
mod narrow;
mod operations;
mod outlined_kernel;
mod runtime;
mod splice;
mod status;
mod threads;
mod vectors;
mod version;

pub use outlined_kernel::OutlinedKernel;
pub use splice::splice;
pub use version::Version;

use itertools::Itertools;

use builder::IrBuilder;
use frame::{Frame, get_signatures};
use functions::{Functions, MARK, VersionContext};
use runtime::cpu_features;
use runtime::profile::Profile;

use crate::base::op::Compare;
use crate::base::refusal::Result;
use crate::base::{Options, SourceLocation};
use crate::llvm::RegionInterface;
use crate::llvm::host;

/// The role of a nest's baseline version, of which each transformed nest has exactly one.
const FAST: &str = "fast";

/// Returns true if this pass generated `function`, in this run or an earlier one.
pub fn is_generated(function: host::Function) -> bool {
    function.get_string_attribute(MARK).is_some()
}

/// Returns the number of transformed nests in `module`.
pub fn count_transformed_nests(module: host::Module) -> usize {
    module
        .list_functions()
        .into_iter()
        .filter(|function| function.get_string_attribute(MARK).as_deref() == Some(FAST))
        .count()
}

/// Emits the functions for one nest. `versions[0]` runs on any processor, and its size check is used for all versions.
pub fn emit(
    original: host::Function,
    interface: RegionInterface,
    nest_location: &SourceLocation,
    versions: &[Version],
    options: &Options,
) -> Result<OutlinedKernel> {
    splice::check_preconditions(&interface)?;
    let functions = Functions::new(original);
    let (result_type, entry_signature, version_signature) =
        get_signatures(&IrBuilder::new(original.module()), &interface);
    let version_functions = versions.iter().map(|version| {
        let context = VersionContext { functions: &functions, version, nest_location };
        let frame = Frame::new(context.start_function(FAST, version_signature), result_type);
        frame.emit_block(context, &version.kernel.body);
        frame.finish(|_| ())
    });
    let version_functions = version_functions.collect_vec();

    let entry =
        Frame::new(functions.start_function("polyloom.entry", "entry", entry_signature, nest_location), result_type);
    entry.emit_block(
        VersionContext { functions: &functions, version: &versions[0], nest_location },
        &versions[0].kernel.size_check,
    );
    let ir = &entry.ir;
    let environment = entry.require_default_float_mode(original.module(), &versions[0]);
    let widest = (versions.len() > 1).then(|| cpu_features::emit_widest_extension(ir, &functions, nest_location));
    for (version, &callee) in versions.iter().zip(&version_functions).rev() {
        match widest.zip(version.extension) {
            Some((widest, required)) => ir
                .emit_if(ir.compare(Compare::Uge, widest, ir.const_i32(required as u32)), || {
                    entry.emit_delegation(callee, environment)
                }),
            None => entry.emit_delegation(callee, environment),
        }
    }
    let profile = options.profile.then(|| Profile::new(ir, &functions, nest_location));
    let entry = entry.finish(|status| profile.iter().for_each(|profile| profile.emit_count(ir, status)));
    functions.verify_and_simplify()?;
    Ok(OutlinedKernel { functions, entry, interface, nest_location: nest_location.clone(), profile })
}
