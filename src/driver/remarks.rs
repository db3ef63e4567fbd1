//! Reports the outcome for a nest: as a remark, and in the report that `polyloom explain` shows.

use itertools::Itertools;

use super::Optimized;
use crate::base::panic::catch_panic;
use crate::base::refusal::Result;
use crate::base::{Refusal, SourceLocation};
use crate::isl;
use crate::llvm::host::Function;
use crate::report::{self, Model};
use crate::scop::Scop;

/// Emits the remark for `outcome`. Returns whether the nest was optimized, and the location and message of the remark.
pub fn emit_remark(
    function: Function,
    location: &SourceLocation,
    outcome: &Result<Optimized>,
) -> (bool, SourceLocation, String) {
    let (name, cause) = match outcome {
        Ok(_) => (c"Optimized", location),
        Err(Refusal::Unsupported { location: cause, .. }) => {
            (c"Unsupported", if cause.line == 0 { location } else { cause })
        }
        Err(Refusal::Unprofitable(_)) => (c"Unprofitable", location),
        Err(Refusal::OverBudget(_)) => (c"OverBudget", location),
        Err(Refusal::Bug(_)) => (c"InternalError", location),
    };
    let message = match outcome {
        Ok(optimized) => describe_optimization(optimized),
        Err(bug @ Refusal::Bug(_)) => bug.to_string(),
        Err(refusal) => format!("loop left as it is: {refusal}"),
    };
    tracing::info!(function = function.name(), line = cause.line, "{message}");
    function.emit_remark(outcome.is_ok(), name, cause, &message);
    (outcome.is_ok(), cause.clone(), message)
}

fn describe_optimization(optimized: &Optimized) -> String {
    let description = match &optimized.imported {
        Some(file) => format!("optimized as {} says", file.display()),
        None => catch_panic(|| Ok(optimized.plan.describe(&optimized.scop))).unwrap_or_else(|bug| bug.to_string()),
    };
    match optimized.extensions.iter().join(" or ").as_str() {
        "" => description,
        extensions => format!("{description}; uses {extensions} where it can"),
    }
}

/// Returns the report's model of the optimized nest or, after a refusal, of the scop `lifted`.
pub fn build_report_model(outcome: &Result<Optimized>, lifted: Option<&Scop>) -> Option<Model> {
    let (scop, plan) = match outcome {
        Ok(optimized) => (&optimized.scop, Some(&optimized.plan)),
        Err(_) => (lifted?, None),
    };
    catch_panic(|| Ok(isl::with_session(|| report::build_model(scop, plan)))).ok()
}
