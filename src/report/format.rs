//! The JSON that the plugin writes and `polyloom explain` shows.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The outcomes of one run of the pass on one module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The compiler's working directory, against which relative file names are resolved.
    pub directory: PathBuf,
    pub nests: Vec<Nest>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Nest {
    #[serde(rename = "place")]
    pub location: Location,
    pub function: String,
    pub optimized: bool,
    /// The remark: the transformations, or the reason for the missed optimization and its remedy.
    pub message: String,
    /// The location of the code that prevents the optimization, unless it is the loop itself.
    pub cause: Option<Location>,
    /// `None` if the loops could not be lifted.
    pub model: Option<Model>,
}

/// A source location. Line 0 means that it is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Model {
    /// The outermost loops: consecutive nests are modelled together.
    pub nests: Vec<Location>,
    pub statements: Vec<Statement>,
    pub dependences: Vec<Dependence>,
    /// Descriptions of the run-time checks that precede the optimized loops.
    pub guard: Vec<String>,
    pub loops_before: String,
    pub loops_after: Option<String>,
    #[serde(rename = "pictures")]
    pub plots: Vec<IterationPlot>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Statement {
    pub name: String,
    #[serde(rename = "place")]
    pub location: Location,
    /// The statement's stores, as assignments in the source's names.
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dependence {
    pub source: String,
    pub sink: String,
    /// `flow`, `anti` or `output`.
    pub kind: String,
    pub array: String,
    /// The dependence distance along each shared loop, such as `i: 0, k: 1 or more`.
    pub distance: String,
}

/// A two-dimensional slice of one statement's iteration domain, sampled on a grid for example values of the parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IterationPlot {
    pub caption: String,
    /// The names of the vertical and the horizontal loop.
    pub axes: [String; 2],
    /// The values of those loops' iterators at the first grid point.
    pub origin: [i64; 2],
    /// The distance between adjacent grid points along each axis, in iterations.
    pub step: [i64; 2],
    /// For each row and column, the index of its tile in execution order, or `None` outside the domain.
    pub tiles: Vec<Vec<Option<usize>>>,
    /// The dependences, each as the row and column of its source, then those of its sink.
    pub arrows: Vec<[usize; 4]>,
}

impl Nest {
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let model_locations = self.model.iter_mut().flat_map(|model| {
            model.statements.iter_mut().map(|statement| &mut statement.location).chain(&mut model.nests)
        });
        model_locations.chain(&mut self.cause).chain([&mut self.location])
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file),
            line => write!(f, "{}:{line}:{}", self.file, self.column),
        }
    }
}
