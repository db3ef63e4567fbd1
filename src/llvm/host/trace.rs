//! Traces the phases of the pipeline for `POLYLOOM_LOG` and `-ftime-trace`.

use std::ffi::c_char;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::llvm::strings::to_c_string;

unsafe extern "C" {
    fn polyloom_time_begin(name: *const c_char, detail: *const c_char);
    safe fn polyloom_time_end();
}

/// Enables logging if `POLYLOOM_LOG` is set: to a level such as `debug`, or a list such as
/// `info,polyloom::schedule=trace`.
pub fn init_logging() {
    let Ok(directives) = std::env::var("POLYLOOM_LOG") else { return };
    let directives = if ["1", "on", "true", "yes"].contains(&directives.trim()) { "debug" } else { directives.trim() };
    let filter = directives.parse().unwrap_or_else(|error| {
        eprintln!("polyloom: POLYLOOM_LOG: {error}");
        Targets::new().with_default(LevelFilter::INFO)
    });
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_span_events(FmtSpan::CLOSE);
    tracing_subscriber::registry().with(layer.with_timer(tracing_subscriber::fmt::time::uptime())).with(filter).init();
}

/// Runs `operation` as the phase `name` of the pipeline for `function`.
pub fn trace_phase<T>(name: &str, function: &str, operation: impl FnOnce() -> T) -> T {
    struct Timer;
    impl Drop for Timer {
        fn drop(&mut self) {
            polyloom_time_end();
        }
    }
    let _span = tracing::info_span!("phase", name, function).entered();
    // SAFETY: both are C strings, which LLVM copies.
    unsafe { polyloom_time_begin(to_c_string(&format!("polyloom {name}")).as_ptr(), to_c_string(function).as_ptr()) };
    let _timer = Timer;
    operation()
}
