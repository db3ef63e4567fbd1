//! The report as one HTML page, without scripts or external files. The template escapes every value.

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};
use tinytemplate::TinyTemplate;

use crate::report::format::{IterationPlot, Nest};

/// The side length of a plot, in pixels.
const PLOT_SIZE: usize = 240;
/// The number of tile colors in the style sheet. Tiles cycle through them.
const COLOR_COUNT: usize = 7;

pub fn render(nests: &[Nest]) -> Result<String> {
    let entries = nests.iter().enumerate().map(|(number, nest)| render_entry(number, nest)).collect_vec();
    let sources = super::read_sources(nests);
    let files =
        sources.iter().filter(|(_, lines)| !lines.is_empty()).map(|(name, lines)| render_file(name, lines, nests));
    let page = json!({
        "style": include_str!("page.css"),
        "summary": super::format_summary(nests),
        "entries": entries,
        "files": files.collect_vec(),
    });
    let mut templates = TinyTemplate::new();
    templates.add_template("page", include_str!("page.html"))?;
    Ok(templates.render("page", &page)?)
}

fn render_entry(number: usize, nest: &Nest) -> Value {
    json!({
        "number": number,
        "nest": nest,
        "place": nest.location.to_string(),
        "cause": nest.cause.as_ref().map(ToString::to_string),
        "pictures": nest.model.iter().flat_map(|model| &model.plots).map(render_plot).collect_vec(),
    })
}

fn render_file(name: &str, lines: &[String], nests: &[Nest]) -> Value {
    let file_nests = nests.iter().enumerate().filter(|(_, nest)| nest.location.file == name);
    let notes = file_nests.flat_map(|(number, nest)| {
        let build_note = |message: &str| {
            let is_first = message == nest.message;
            json!({ "number": number, "optimized": nest.optimized, "message": message, "is_first": is_first })
        };
        let others = nest
            .model
            .iter()
            .flat_map(|model| &model.nests)
            .filter(|other| other.file == name && other.line != nest.location.line);
        let reference = format!("taken together with the nest at line {}", nest.location.line);
        let others = others.map(|other| (other.line, build_note(&reference)));
        others.chain([(nest.location.line, build_note(&nest.message))]).collect_vec()
    });
    let mut notes = notes.into_group_map();
    let causes = nests.iter().flat_map(|nest| &nest.cause).filter(|cause| cause.file == name).map(|cause| cause.line);
    let causes = causes.collect_vec();
    let render_line = |(number, text): (u32, &String)| {
        let notes = notes.remove(&number).unwrap_or_default();
        json!({ "number": number, "text": text, "notes": notes, "is_cause": causes.contains(&number) })
    };
    json!({ "name": name, "lines": (1..).zip(lines).map(render_line).collect_vec() })
}

/// Returns the SVG path data of `plot`: one path for the squares of each color, one for the dots and one for the
/// arrows.
fn render_plot(plot: &IterationPlot) -> Value {
    let shape = [plot.tiles.len(), plot.tiles.first().map_or(0, Vec::len)];
    let pitch = PLOT_SIZE / shape[0].max(shape[1]).max(1);
    let get_center = |index: usize| (index * pitch) as f64 + pitch as f64 / 2.0;
    let (mut fills, mut dots) = (vec![String::new(); COLOR_COUNT], String::new());
    for (row, tiles) in plot.tiles.iter().enumerate() {
        for (column, tile) in tiles.iter().enumerate() {
            let Some(tile) = tile else { continue };
            fills[tile % COLOR_COUNT] += &format!("M{} {}h{pitch}v{pitch}h-{pitch}z", column * pitch, row * pitch);
            if plot.step == [1, 1] {
                dots += &format!("M{} {}h0", get_center(column), get_center(row));
            }
        }
    }
    let arrows = plot.arrows.iter().map(|arrow| arrow.map(get_center)).map(|[y1, x1, y2, x2]| {
        let length = (x2 - x1).hypot(y2 - y1);
        let (x, y) = ((x2 - x1) / length, (y2 - y1) / length);
        let format_point_before_tip =
            |along: f64, across: f64| format!("{:.1} {:.1}", x2 - along * x + across * y, y2 - along * y - across * x);
        format!(
            "M{x1} {y1}L{}M{}L{}L{}z",
            format_point_before_tip(7.0, 0.0),
            format_point_before_tip(3.0, 0.0),
            format_point_before_tip(7.0, 1.8),
            format_point_before_tip(7.0, -1.8)
        )
    });
    let format_axis_range = |axis: usize| {
        let last = plot.origin[axis] + (shape[axis] as i64 - 1) * plot.step[axis];
        format!("{} from {} to {last}", plot.axes[axis], plot.origin[axis])
    };
    json!({
        "caption": plot.caption,
        "down": format_axis_range(0),
        "across": format_axis_range(1),
        "fills": fills,
        "dots": dots,
        "arrows": arrows.format("").to_string(),
    })
}
