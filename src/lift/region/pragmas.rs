//! Finds the loops that the user excludes with a pragma, a function annotation or the options `only` and `skip`.

use std::ffi::CStr;
use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use crate::base::{Options, Refusal};
use crate::lift::LiftError;
use crate::llvm::{Frame, FunctionView, IrLoopId};

/// The loop properties that disable or force a transformation. Forced vectorization also lets LLVM reorder reductions,
/// so the original results are not those of the source order.
const PRAGMAS: [(&CStr, &str); 11] = [
    (c"llvm.loop.vectorize.enable", "vectorization"),
    (c"llvm.loop.vectorize.width", "vectorization"),
    (c"llvm.loop.interleave.count", "interleaving"),
    (c"llvm.loop.unroll.enable", "unrolling"),
    (c"llvm.loop.unroll.count", "unrolling"),
    (c"llvm.loop.unroll.full", "unrolling"),
    (c"llvm.loop.unroll_and_jam.enable", "unrolling"),
    (c"llvm.loop.unroll_and_jam.count", "unrolling"),
    (c"llvm.loop.unroll_and_jam.disable", "unrolling"),
    (c"llvm.loop.distribute.enable", "distribution"),
    (c"llvm.loop.disable_nonforced", "transformation"),
];

/// Returns an error if `nest` contains an excluded loop, or if the option `only` names neither `nest` nor an enclosing
/// loop.
pub fn find_opt_out(function: &FunctionView, nest: IrLoopId, options: &Options) -> Option<LiftError> {
    let header = function.loops[nest].header;
    let mut loops = function.loops[nest].blocks.iter().filter_map(|&block| function.get_loop_with_header(block));
    let check_only_option = || {
        let is_named = |enclosing| find_matching_pattern(&options.only, function, enclosing).is_some();
        let is_selected = options.only.is_empty() || function.enclosing_loops(header).any(is_named);
        (!is_selected).then(|| (nest, "the option 'only' does not name it".to_owned()))
    };
    let (loop_id, reason) = loops
        .find_map(|loop_id| Some((loop_id, get_opt_out_reason(function, loop_id, options)?)))
        .or_else(check_only_option)?;
    Some(LiftError { refusal: Refusal::unsupported(reason, &function.get_loop_location(loop_id)), block: Some(header) })
}

/// Returns true if `loop_id` is itself excluded, which also excludes its inner loops.
pub fn applies_to_inner_loops(function: &FunctionView, loop_id: IrLoopId, options: &Options) -> bool {
    get_opt_out_reason(function, loop_id, options).is_some()
}

fn get_opt_out_reason(function: &FunctionView, loop_id: IrLoopId, options: &Options) -> Option<String> {
    if function.loop_has_property(loop_id, c"polyloom.skip") {
        return Some("its function is marked 'polyloom_skip'".into());
    }
    if let Some(pattern) = find_matching_pattern(&options.skip, function, loop_id) {
        return Some(format!("the option 'skip={pattern}' names it"));
    }
    // If every loop has this property, it comes from -O1 or -fno-unroll-loops, which concern only LLVM's unroller.
    let disables_unrolling = |loop_id| function.loop_has_property(loop_id, c"llvm.loop.unroll.disable");
    let transformation = PRAGMAS
        .iter()
        .find(|(property, _)| function.loop_has_property(loop_id, property))
        .map(|(_, transformation)| *transformation);
    let transformation = transformation
        .or_else(|| (disables_unrolling(loop_id) && !function.disables_all_unrolling()).then_some("unrolling"))?;
    Some(format!("a pragma decides on the {transformation} of this loop; remove it to have the nest optimized"))
}

fn find_matching_pattern<'p>(patterns: &'p [String], function: &FunctionView, loop_id: IrLoopId) -> Option<&'p String> {
    let frames = if patterns.is_empty() { Vec::new() } else { function.list_loop_frames(loop_id) };
    patterns.iter().find(|pattern| frames.iter().any(|frame| matches_frame(pattern, frame)))
}

/// Returns true if `pattern` matches a function name, the file or the `file:line` of `frame`. It may omit leading
/// components. If `frame` has no line, every line matches.
fn matches_frame(pattern: &str, frame: &Frame) -> bool {
    let matches_suffix = |pattern: &str, text: &str, separator: &str| {
        WildMatch::new(pattern).matches(text) || WildMatch::new(&format!("*{separator}{pattern}")).matches(text)
    };
    let is_file = |pattern: &str| {
        let normalize = |path: &Path| path.iter().skip_while(|part| *part == "." || *part == "..").collect::<PathBuf>();
        // Without this condition, `test*` would match every function in a directory called `tests`.
        pattern.contains(['.', '/'])
            && matches_suffix(
                &normalize(pattern.trim().as_ref()).to_string_lossy(),
                &normalize(&frame.file).to_string_lossy(),
                "/",
            )
    };
    match pattern.rsplit_once(':').and_then(|(file, line)| Some((file, line.trim().parse().ok()?))) {
        Some((file, line)) => is_file(file) && [0, line].contains(&frame.line),
        None => is_file(pattern) || frame.names.iter().any(|name| matches_suffix(pattern, name, "::")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pattern_matches_function_file_or_line() {
        let names = ["image::blur", "_ZN5image4blurEv"].map(String::from).into();
        let frame = Frame { names, file: "/home/tests/./src/a b.cpp".into(), line: 12 };
        for pattern in
            ["blur", "image::*", "_ZN5image4blurEv", "a b.cpp", "./src/*", "*.cpp:12", "/home/tests/src/a b.cpp : 12"]
        {
            assert!(matches_frame(pattern, &frame), "{pattern}");
        }
        for pattern in ["lur", "image", "test*", "b.cpp", "a b.cpp:1", "blur:12"] {
            assert!(!matches_frame(pattern, &frame), "{pattern}");
        }
        assert!(matches_frame("a b.cpp:1", &Frame { line: 0, ..frame }));
    }
}
