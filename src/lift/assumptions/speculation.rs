//! Predicts comparisons for large sizes, so that the model needs no cases for empty or very short loops.

use crate::base::Scalar;
use crate::lift::scev::symbols::{SymbolTable, SymbolicExpr, is_non_negative};
use crate::scop::Condition;

/// A size is predicted to exceed the constants that it is compared with, up to this value.
pub const MAX_SPECULATED_SIZE: i64 = 16;

/// Returns the result of the invariant `comparison` for large parameters, and the condition that guarantees it.
/// `preferred` is the result for an inequality whose parameters have coefficients of both signs.
pub fn predict_comparison(
    symbols: &SymbolTable,
    comparison: &Condition,
    preferred: Option<bool>,
) -> Option<(bool, Condition)> {
    let (Condition::AtLeastZero(expr) | Condition::Zero(expr)) = comparison else { return None };
    if !symbols.is_invariant(expr) || expr.symbols().into_iter().any(|symbol| symbols.get(symbol).ty == Scalar::BOOL) {
        return None;
    }
    let signs = expr.terms().map(|(_, coefficient)| coefficient.signum());
    let common_sign = signs.reduce(|common, sign| if common == sign { common } else { 0 })?;
    let predict = |result: bool| (result, if result { comparison.clone() } else { !comparison.clone() });
    let (result, assumed) = match (comparison, common_sign) {
        (Condition::Zero(_), 0) => predict(false),
        (Condition::Zero(_), _) => (false, is_non_negative(expr.clone() * common_sign - 1)),
        (_, 0) => predict(preferred?),
        _ => predict(common_sign > 0),
    };
    let has_small_threshold =
        |part: &Condition| matches!(part, Condition::AtLeastZero(expr) if expr.constant() >= -MAX_SPECULATED_SIZE);
    assumed.disjuncts().iter().all(has_small_threshold).then_some((result, assumed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_comparisons_with_small_constants_are_predicted() {
        let symbols = SymbolTable::new(Scalar::POINTER);
        let size = symbols.intern_test_input(0);
        let predict = |comparison: Condition| predict_comparison(&symbols, &comparison, None);
        assert_eq!(predict(size.clone().at_most(2)), Some((false, size.clone().at_least(3))));
        assert_eq!(predict(size.clone().at_least(MAX_SPECULATED_SIZE + 1)), None);
        assert_eq!(predict(size.at_least(symbols.intern_test_input(1))), None);
    }
}
