//! The reasons why a nest is left unchanged. Each [`Refusal`] is reported as a missed-optimization remark.

use strum::Display;

/// A location in the user's source code. `line` is 0 if the location is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLocation {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Lifting,
    Normalizing,
    Scheduling,
    Verifying,
    Lowering,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// `reason` describes the cause in source terms, and suggests a fix if there is one.
    #[error("{reason}")]
    Unsupported { reason: String, location: SourceLocation },
    #[error("{0}")]
    Unprofitable(String),
    #[error("{0} it would take too long; simpler bounds and conditions or a smaller body would help")]
    OverBudget(Phase),
    /// An internal error. Every test fails on it.
    #[error("internal error: {0}; please report it")]
    Bug(String),
}

impl Refusal {
    pub fn unsupported(reason: impl Into<String>, location: &SourceLocation) -> Self {
        Self::Unsupported { reason: reason.into(), location: location.clone() }
    }

    pub fn bug(message: impl Into<String>) -> Self {
        Self::Bug(message.into())
    }
}

pub type Result<T, E = Refusal> = std::result::Result<T, E>;
