//! JSCoP, the format in which Polly exchanges regions with other tools. `docs/jscop.md` describes it.

mod accesses;
mod export;
mod import;
mod notation;
mod schedule;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::base::{Options, Phase, Refusal};
use crate::isl;
use crate::plan::Plan;
use crate::scop::Scop;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_ISL_OPERATIONS: u64 = 2_000_000;
/// Longer symbols are truncated, so that the file name stays within the file system's limit.
const MAX_SYMBOL_LENGTH: usize = 160;

/// Keys that Polly does not have are optional, and it ignores them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Region {
    #[serde(default)]
    arrays: Vec<Array>,
    context: String,
    /// A hash of the region's model. This key is an extension of Polly's format.
    fingerprint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<String>,
    #[serde(default)]
    name: String,
    /// The source expression of each parameter. This key is an extension.
    #[serde(skip_deserializing)]
    parameters: Vec<String>,
    statements: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Array {
    name: String,
    sizes: Vec<String>,
    /// The array's name in the source. This key is an extension.
    #[serde(skip_deserializing)]
    source: String,
    #[serde(rename = "type")]
    element: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Statement {
    accesses: Vec<Access>,
    domain: String,
    name: String,
    schedule: String,
    /// The statement's assignments, in the source's names. This key is an extension.
    #[serde(skip_deserializing)]
    source: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Access {
    kind: String,
    relation: String,
}

/// The result of an import. `scop` is equivalent to the exported one, and `plan` has passed `verify`.
pub struct Imported {
    pub scop: Scop,
    pub plan: Plan,
    pub file: PathBuf,
    /// Set if the file has no fingerprint, and so may be for an older version of the source.
    pub warning: Option<String>,
}

/// An error in a JSCoP file. The message starts with the file name and the JSON path.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct JscopError(String);

impl From<Refusal> for JscopError {
    fn from(refusal: Refusal) -> Self {
        Self(match refusal {
            Refusal::OverBudget(_) => "it is too complex to check within the limit on isl operations".into(),
            _ => refusal.to_string(),
        })
    }
}

impl JscopError {
    fn with_context(self, context: impl std::fmt::Display) -> Self {
        Self(format!("{context}: {}", self.0))
    }
}

fn require(condition: bool, format_message: impl FnOnce() -> String) -> Result<(), JscopError> {
    if condition { Ok(()) } else { Err(JscopError(format_message())) }
}

/// Imports and exports the JSCoP files of one function's regions. An error fails the build.
pub struct Exchange {
    prefix: String,
    export: Option<PathBuf>,
    import: Option<PathBuf>,
    requested_files: Vec<PathBuf>,
}

impl Exchange {
    /// Returns `None` unless `options` request an export or an import.
    pub fn new(symbol: &str, options: &Options) -> Option<Self> {
        let (export, import) = (options.export.clone(), options.import.clone());
        (export.is_some() || import.is_some()).then(|| Self {
            prefix: build_file_prefix(symbol),
            export,
            import,
            requested_files: Vec::new(),
        })
    }

    pub fn exchange_region(&mut self, scop: &Scop, region: &str) -> Result<Option<Imported>, JscopError> {
        let name = format!("{}{region}.jscop", self.prefix);
        let [export, import] = [&self.export, &self.import].map(|directory| Some(directory.as_ref()?.join(&name)));
        self.requested_files.extend(import.clone());
        let imported = import.map(|file| read_file(scop, &file)).transpose()?.flatten();
        // If the import and export directories are the same, the user's edits must not be overwritten.
        let is_edited = |file: &PathBuf| {
            imported
                .as_ref()
                .is_some_and(|imported| fs::canonicalize(&imported.file).ok() == fs::canonicalize(file).ok())
        };
        if let Some(file) = export.filter(|file| !is_edited(file)) {
            write_file(scop, region, &file).map_err(|error| error.with_context(file.display()))?;
        }
        Ok(imported)
    }

    /// Returns a warning for each of the function's files in the import directory that matches no region.
    pub fn finish(self) -> Result<Vec<String>, JscopError> {
        let Some(directory) = &self.import else { return Ok(Vec::new()) };
        let entries = fs::read_dir(directory)
            .map_err(|error| JscopError(format!("cannot import from {}: {error}", directory.display())))?;
        let belongs_to_function = |file: &PathBuf| {
            let region =
                file.file_name().and_then(|name| name.to_str()?.strip_prefix(&self.prefix)?.strip_suffix(".jscop"));
            region.is_some_and(|region| !region.starts_with('_') && !region.contains("___"))
        };
        let files = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|file| belongs_to_function(file) && !self.requested_files.contains(file));
        let warning =
            |file: PathBuf| format!("{} is not used: the function has no such region; export again", file.display());
        Ok(files.sorted().map(warning).collect())
    }
}

fn hash_text(text: &str) -> String {
    format!("{:016x}", BuildHasherDefault::<fnv::FnvHasher>::default().hash_one(text))
}

fn build_file_prefix(symbol: &str) -> String {
    let is_portable = |c: char| c.is_ascii_alphanumeric() || "_.$".contains(c);
    let sanitized: String = symbol.chars().filter(|&c| is_portable(c)).take(MAX_SYMBOL_LENGTH).collect();
    if sanitized == symbol { format!("{sanitized}___") } else { format!("{sanitized}-{}___", hash_text(symbol)) }
}

fn write_file(scop: &Scop, name: &str, file: &Path) -> Result<(), JscopError> {
    let region = isl::with_budget(Phase::Scheduling, MAX_ISL_OPERATIONS, || export::export_region(scop, name))?;
    let text = serde_json::to_string_pretty(&region).expect("a region contains only strings") + "\n";
    let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, text));
    written.map_err(|error| JscopError(format!("cannot write it: {error}")))
}

fn read_file(scop: &Scop, file: &Path) -> Result<Option<Imported>, JscopError> {
    let mut bytes = Vec::new();
    let result = match File::open(file).and_then(|opened| opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => Err(JscopError(format!("cannot read it: {error}"))),
        Ok(size) if size as u64 > MAX_FILE_BYTES => {
            Err(JscopError(format!("it is over the limit of {MAX_FILE_BYTES} bytes")))
        }
        Ok(_) => {
            parse_region(&bytes).and_then(|region| Ok((import::import_region(scop, &region)?, region.fingerprint)))
        }
    };
    let ((scop, plan), fingerprint) = result.map_err(|error| error.with_context(file.display()))?;
    let warning =
        format!("{} has no fingerprint, so it may be older than the source; it is legal, and used", file.display());
    Ok(Some(Imported { scop, plan, file: file.into(), warning: fingerprint.is_none().then_some(warning) }))
}

fn parse_region(bytes: &[u8]) -> Result<Region, JscopError> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes).map_err(|error| JscopError(format!("it is not JSCoP in UTF-8: {error}")))
}
