//! The user-visible options, and the parser for their syntax: `name;name=value`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use itertools::Itertools;

/// The environment variable that holds options. Unlike flags, it works with every host compiler.
pub const OPTIONS_VARIABLE: &str = "POLYLOOM_OPTIONS";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Ignore profitability and the size test, never legality.
    pub force: bool,
    /// Run parallel tile loops on the OpenMP runtime.
    pub threads: bool,
    /// Generate no versions for newer processors.
    pub no_dispatch: bool,
    /// Make the program print statistics for each nest when it exits.
    pub profile: bool,
    /// For tests: cross-check the analyses, rewrites and kernels, and report a difference as an internal error.
    pub validate: bool,
    /// One size for every cache tile, in iterations.
    pub tile: Option<i64>,
    pub l1_bytes: Option<i64>,
    pub l2_bytes: Option<i64>,
    /// The maximum number of nests to transform.
    pub limit: Option<usize>,
    /// Patterns for functions, files and `file:line`. If there are any, a nest must match one of them.
    pub only: Vec<String>,
    pub skip: Vec<String>,
    /// The output directory for JSCoP files.
    pub export: Option<PathBuf>,
    /// The input directory for JSCoP files.
    pub import: Option<PathBuf>,
    /// The output directory for the reports that `polyloom explain` reads.
    pub report: Option<PathBuf>,
}

/// The description and parser of one option. Its `-mllvm` flag is `-polyloom-` followed by `name`.
pub struct OptionSpec {
    pub name: &'static str,
    /// The placeholder for the value in help texts. Empty for a Boolean option.
    pub value: &'static str,
    pub help: &'static str,
    /// Parses and stores a value. The error describes the accepted values.
    set: fn(&mut Options, &str) -> Result<(), String>,
}

macro_rules! option_specs {
    ($($name:literal $value:literal $help:literal, |$options:ident, $text:ident| $action:expr;)*) => {
        &[$(OptionSpec { name: $name, value: $value, help: $help, set: |$options, $text| { $action; Ok(()) } }),*]
    };
}

pub const OPTION_SPECS: &[OptionSpec] = option_specs! {
    "force" "" "Ignore profitability and the size test, never legality",
        |options, text| options.force = parse_bool(text)?;
    "threads" "" "Run parallel tiles on the OpenMP runtime",
        |options, text| options.threads = parse_bool(text)?;
    "no-dispatch" "" "Generate no AVX2 and AVX-512 versions for a generic x86-64 target",
        |options, text| options.no_dispatch = parse_bool(text)?;
    "tile" "N" "Use cache tiles of N iterations",
        |options, text| options.tile = Some(parse_integer(text, 1..=1 << 16)?);
    "l1" "SIZE" "Assume this size of the first-level data cache, such as 48K",
        |options, text| options.l1_bytes = Some(parse_size(text)?);
    "l2" "SIZE" "Assume this size of the second-level cache, such as 2M",
        |options, text| options.l2_bytes = Some(parse_size(text)?);
    "only" "PATTERNS" "Optimize only in these functions, files or file:line",
        |options, text| options.only.extend(parse_patterns(text)?);
    "skip" "PATTERNS" "Optimize nothing in these functions, files or file:line",
        |options, text| options.skip.extend(parse_patterns(text)?);
    "limit" "N" "Transform only the first N nests, for bisecting",
        |options, text| options.limit = Some(parse_integer(text, 0..=i32::MAX.into())? as usize);
    "profile" "" "Make the program report calls, time and fallbacks for each nest at exit",
        |options, text| options.profile = parse_bool(text)?;
    "validate" "" "For tests: cross-check the analyses, and report a difference as an internal error",
        |options, text| options.validate = parse_bool(text)?;
    "export" "DIR" "Write a JSCoP file for each region",
        |options, text| options.export = Some(parse_directory(text)?);
    "import" "DIR" "Take schedules and accesses from JSCoP files",
        |options, text| options.import = Some(parse_directory(text)?);
    "report" "DIR" "Write the JSON reports that 'polyloom explain' shows",
        |options, text| options.report = Some(parse_directory(text)?);
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    #[error("unknown option '{0}'; the options, separated by ';', are: {names}", names = OPTION_SPECS.iter().join(", "))]
    Unknown(String),
    #[error("the option '{name}' takes {expected}, not '{found}'")]
    BadValue { name: &'static str, expected: String, found: String },
}

impl std::fmt::Display for OptionSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}{}", self.name, if self.value.is_empty() { "" } else { "=" }, self.value)
    }
}

impl Options {
    /// Parses the options in [`VARIABLE`]. Callers then [`Self::apply`] flags and pass parameters, in that order.
    pub fn from_environment() -> Result<Self, OptionError> {
        std::env::var_os(OPTIONS_VARIABLE).unwrap_or_default().to_string_lossy().parse()
    }

    /// Sets each option in `list`. A later value replaces an earlier one, except that patterns accumulate.
    pub fn apply(&mut self, list: &str) -> Result<(), OptionError> {
        let mut items = list.trim_start_matches('\u{feff}').split([';', '\n']).filter(|item| !item.trim().is_empty());
        items.try_for_each(|item| {
            let (name, value) = item.split_once('=').unwrap_or((item, ""));
            self.set(name, value)
        })
    }

    /// Returns true if these options require the compiler to track source lines.
    pub fn needs_lines(&self) -> bool {
        self.profile || self.report.is_some() || !self.only.is_empty() || !self.skip.is_empty()
    }

    /// Sets the option `name`. An empty `value` enables a Boolean option.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), OptionError> {
        let (name, value) = (name.trim(), value.trim());
        let spec = OPTION_SPECS.iter().find(|spec| spec.name.eq_ignore_ascii_case(&name.replace('_', "-")));
        let spec = spec.ok_or_else(|| OptionError::Unknown(name.to_owned()))?;
        let bad_value = |expected| OptionError::BadValue { name: spec.name, expected, found: value.to_owned() };
        (spec.set)(self, value).map_err(bad_value)
    }
}

impl std::str::FromStr for Options {
    type Err = OptionError;
    fn from_str(list: &str) -> Result<Self, OptionError> {
        let mut options = Self::default();
        options.apply(list).map(|()| options)
    }
}

fn parse_bool(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "" | "1" | "true" | "on" | "yes" => Ok(true),
        "0" | "false" | "off" | "no" => Ok(false),
        _ => Err("no value, 'true' or 'false'".into()),
    }
}

fn parse_integer(text: &str, range: RangeInclusive<i64>) -> Result<i64, String> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("an integer from {} to {}", range.start(), range.end()))
}

fn parse_size(text: &str) -> Result<i64, String> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let unit = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kb" | "kib" => 1 << 10,
        "m" | "mb" | "mib" => 1 << 20,
        _ => 0,
    };
    let bytes = digits.parse::<f64>().map_or(0, |count| (count * f64::from(unit)) as i64);
    let is_in_range = (1 << 10..=1 << 30).contains(&bytes);
    is_in_range.then_some(bytes).ok_or_else(|| "a size from 1K to 1024M, such as 48K or 1.25M".into())
}

fn parse_patterns(text: &str) -> Result<Vec<String>, String> {
    let patterns = text.split(',').map(str::trim).filter(|pattern| !pattern.is_empty()).map(String::from).collect_vec();
    if patterns.is_empty() { Err("functions, files or file:line, separated by ','".into()) } else { Ok(patterns) }
}

fn parse_directory(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("the path of a directory".into()) } else { Ok(text.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_parse_error(list: &str) -> String {
        list.parse::<Options>().unwrap_err().to_string()
    }

    #[test]
    fn parsing_ignores_case_whitespace_and_separator_style() {
        let skip = vec!["f".to_owned(), "a b.c:3".to_owned()];
        let expected = Options { no_dispatch: true, l2_bytes: Some(1280 << 10), skip, ..Options::default() };
        for list in [
            "no-dispatch;l2=1310720;skip=f,a b.c:3",
            " No_Dispatch ; L2 = 1.25 MiB ;; skip = f , a b.c:3 , ; ",
            "\u{feff}no-dispatch=TRUE\r\n\r\nl2=1280k\r\nskip=f\r\nskip=a b.c:3\r\n",
            "force;l2=4K;no-dispatch;l2=1280KB;skip=f;skip=a b.c:3;force=0",
        ] {
            assert_eq!(list.parse().as_ref(), Ok(&expected), "{list}");
        }
    }

    #[test]
    fn unknown_option_error_lists_valid_options() {
        assert!(
            get_parse_error("force,threads")
                .starts_with("unknown option 'force,threads'; the options, separated by ';'")
        );
        assert!(OPTION_SPECS.iter().all(|spec| get_parse_error("fast").contains(spec.name)));
    }

    #[test]
    fn invalid_value_error_describes_valid_values() {
        assert_eq!(get_parse_error("tile=0"), "the option 'tile' takes an integer from 1 to 65536, not '0'");
        for list in ["tile", "limit=-1", "limit=99999999999999999999", "l1=32", "l1=32X", "only=,", "import", "force=2"]
        {
            assert!(get_parse_error(list).starts_with("the option"), "{list}");
        }
    }
}
