//! The report for a terminal.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::report::format::{Location, Nest};

/// Source lines are truncated after this many characters.
const MAX_SOURCE_LINE_WIDTH: usize = 160;

pub fn render(nests: &[Nest]) -> String {
    let sources = super::read_sources(nests);
    nests.iter().map(|nest| render_entry(nest, &sources)).chain([format_summary(nests)]).join("\n")
}

pub fn format_summary(nests: &[Nest]) -> String {
    match nests.len() {
        0 => "no loop nests found; the compiler drops unused functions and loops, and unrolls short ones\n".into(),
        nest_count => format!(
            "{} of {} optimized\n",
            nests.iter().filter(|nest| nest.optimized).count(),
            format_count(nest_count, "loop nest")
        ),
    }
}

pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn render_entry(nest: &Nest, sources: &BTreeMap<&str, Vec<String>>) -> String {
    let quote_source_line = |location: &Location| {
        let line = sources.get(location.file.as_str())?.get((location.line as usize).checked_sub(1)?)?;
        Some(format!("{:>6} | {}", location.line, line.trim().chars().take(MAX_SOURCE_LINE_WIDTH).collect::<String>()))
    };
    let mut lines = vec![format!("{}: in '{}'", nest.location, nest.function)];
    lines.extend(quote_source_line(&nest.location));
    lines.extend(
        nest.model
            .iter()
            .flat_map(|model| &model.nests)
            .filter(|other| other.line != nest.location.line)
            .filter_map(quote_source_line),
    );
    lines.push(format!("  {}", nest.message));
    if let Some(cause) = &nest.cause {
        lines.push(format!("  the cause is at {cause}"));
        lines.extend(quote_source_line(cause));
    }
    if let Some(model) = nest.model.as_ref().filter(|model| !model.guard.is_empty()) {
        lines.push("  the original loops run instead unless:".into());
        lines.extend(model.guard.iter().map(|check| format!("    - {check}")));
    }
    // Control characters from a source file must not reach the terminal.
    lines.iter().map(|line| line.replace(char::is_control, " ") + "\n").collect()
}
