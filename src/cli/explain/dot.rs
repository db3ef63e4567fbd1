//! The report as a Graphviz graph: a box for each region, a node for each statement, an edge for each dependence.

use itertools::Itertools;

use crate::report::format::Nest;

/// Labels wrap after about this many characters.
const MAX_LABEL_WIDTH: usize = 70;

pub fn render(nests: &[Nest]) -> String {
    let regions = nests.iter().enumerate().map(|(index, nest)| render_region(index, nest)).join("");
    let style = "fontname=\"sans-serif\", fontsize=11";
    format!(
        "digraph polyloom {{\n  graph [{style}, labeljust=l];\n  node [{style}, shape=box];\n  edge [{style}];\n{regions}}}\n"
    )
}

fn render_region(index: usize, nest: &Nest) -> String {
    let title = format!("{}: in '{}'", nest.location, nest.function);
    let color = if nest.optimized { "#e2f4e5" } else { "#f1f1f1" };
    let format_node_id = |statement: &str| quote_string(&format!("{index} {statement}"));
    let mut lines =
        vec![format!("label={}; style=filled; fillcolor=\"{color}\";", format_label(&[&title, &nest.message]))];
    let Some(model) = &nest.model else {
        lines.push(format!("{} [style=invis, shape=point];", format_node_id("")));
        return render_cluster(index, &lines);
    };
    for statement in &model.statements {
        let heading = format!("{}, line {}", statement.name, statement.location.line);
        lines.push(format!(
            "{} [label={}];",
            format_node_id(&statement.name),
            format_label(&[&heading, &statement.text])
        ));
    }
    let edges = model.dependences.iter().sorted().chunk_by(|dependence| (&dependence.source, &dependence.sink));
    for ((source, sink), dependences) in &edges {
        let texts = dependences
            .map(|dependence| format!("{} on {} ({})", dependence.kind, dependence.array, dependence.distance))
            .collect_vec();
        let texts = texts.iter().map(String::as_str).collect_vec();
        lines.push(format!("{} -> {} [label={}];", format_node_id(source), format_node_id(sink), format_label(&texts)));
    }
    render_cluster(index, &lines)
}

fn render_cluster(index: usize, lines: &[String]) -> String {
    format!("  subgraph cluster_{index} {{\n    {}\n  }}\n", lines.join("\n    "))
}

fn format_label(paragraphs: &[&str]) -> String {
    let join_words = |line: String, word: String| {
        if line.len() + word.len() < MAX_LABEL_WIDTH { Ok(format!("{line} {word}")) } else { Err((line, word)) }
    };
    let lines = paragraphs.iter().flat_map(|text| text.split(' ').map(String::from).coalesce(join_words));
    format!("\"{}\"", lines.map(|line| escape_string(&line) + "\\l").join(""))
}

fn quote_string(text: &str) -> String {
    format!("\"{}\"", escape_string(text))
}

/// Graphviz reads HTML's entities even in plain labels.
fn escape_string(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
}
