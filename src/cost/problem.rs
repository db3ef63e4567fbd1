//! The inputs that the cost model and the schedule search share.

use super::extents::DomainSummary;
use super::table;
use crate::analysis::Analyses;
use crate::base::refusal::Result;
use crate::base::{Options, PrimaryMap, Target};
use crate::scop::StatementId;

pub struct Problem<'a> {
    pub analyses: &'a Analyses<'a>,
    pub target: &'a Target,
    pub options: &'a Options,
    pub domains: PrimaryMap<StatementId, DomainSummary>,
}

impl<'a> Problem<'a> {
    pub fn new(analyses: &'a Analyses<'a>, target: &'a Target, options: &'a Options) -> Result<Self> {
        let nominal_extent = Self::get_nominal_extent(analyses);
        let domains = analyses.statements.keys().map(|id| DomainSummary::new(analyses, id, nominal_extent));
        Ok(Self { analyses, target, options, domains: domains.collect::<Result<_>>()? })
    }

    /// Returns the trip count that is assumed for a loop over one dimension of the program's arrays.
    pub fn get_nominal_extent(analyses: &Analyses) -> f64 {
        let arrays = analyses.arrays.iter().filter(|(_, array)| !array.is_temporary());
        let rank = arrays.map(|(array, _)| analyses.rank(array)).max().unwrap_or(0).clamp(2, 4);
        table::NOMINAL_ELEMENT_COUNT.powf(1.0 / rank as f64).round()
    }

    pub fn get_depth(&self, statement: StatementId) -> usize {
        self.analyses.statements[statement].depth()
    }

    /// Returns true if another statement has far more instances than `statement`.
    pub fn is_cold(&self, statement: StatementId) -> bool {
        let threshold = table::COLD_STATEMENT_RATIO * self.domains[statement].instance_count;
        self.domains.values().any(|other| other.instance_count > threshold)
    }

    /// Returns the element of the non-empty `statements` with the most instances. The earlier one wins a near tie.
    pub fn find_hottest(&self, statements: &[StatementId]) -> StatementId {
        let select_hotter = |best: StatementId, next: StatementId| {
            let threshold = table::HOTTER_STATEMENT_RATIO * self.domains[best].instance_count;
            if self.domains[next].instance_count > threshold { next } else { best }
        };
        statements.iter().copied().reduce(select_hotter).expect("`statements` is not empty")
    }
}
