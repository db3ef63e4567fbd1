//! Simplifies subscripts that are clamped or wrap around at a boundary, for the interior of their domain.

use super::{AffineExpr, Atom, Condition};

impl AffineExpr {
    /// Replaces each minimum, maximum and select that satisfies `is_relevant` by the operand that it takes in the
    /// interior. Appends to `constraints` the conditions under which the result equals `self`.
    pub fn simplify_for_interior(&self, is_relevant: &dyn Fn(&Self) -> bool, constraints: &mut Vec<Condition>) -> Self {
        let term = |(atom, coefficient): (&Atom, i64)| {
            let unchanged = Self::from(atom.clone());
            let selected = is_relevant(&unchanged).then(|| select_interior_operand(atom, is_relevant)).flatten();
            selected.map_or(unchanged, |(operand, condition)| {
                constraints.push(condition);
                operand.simplify_for_interior(is_relevant, constraints)
            }) * coefficient
        };
        self.terms().map(term).sum::<Self>() + self.constant()
    }
}

/// Returns the operand that `atom` takes in the interior, and the convex condition for taking it. That is the operand
/// that uses iterators if the other does not, and otherwise the one that is not mirrored or wrapped.
fn select_interior_operand(atom: &Atom, is_relevant: &dyn Fn(&AffineExpr) -> bool) -> Option<(AffineExpr, Condition)> {
    let (first, second) = match atom {
        Atom::Min(first, second) | Atom::Max(first, second) | Atom::Select(_, first, second) => (&**first, &**second),
        Atom::Iterator(_) | Atom::Parameter(_) | Atom::Floor(..) => return None,
    };
    let get_rank = |operand: &AffineExpr| {
        let is_increasing = (0..operand.depth()).any(|depth| operand.coefficient(depth) > 0);
        (operand.depth() == 0, operand.is_affine() && !is_increasing, operand.terms().count())
    };
    let takes_first = Some(get_rank(first).cmp(&get_rank(second))).filter(|order| order.is_ne())?.is_lt();
    let mut nested = Vec::new();
    let mut simplify = |expr: &AffineExpr| expr.simplify_for_interior(is_relevant, &mut nested);
    let first_condition = match atom {
        Atom::Min(..) => simplify(first).at_most(simplify(second)),
        Atom::Max(..) => simplify(first).at_least(simplify(second)),
        Atom::Select(condition, ..) => (**condition).clone(),
        _ => return None,
    };
    let condition = Condition::all(nested).and(if takes_first { first_condition } else { !first_condition });
    let is_convex =
        condition.conjuncts().iter().all(|part| matches!(part, Condition::AtLeastZero(expr) if expr.is_affine()));
    is_convex.then(|| (if takes_first { first } else { second }.clone(), condition))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scop::InvariantId;

    #[test]
    fn a_clamped_or_wrapped_subscript_is_affine_in_the_interior() {
        let (i, n) = (AffineExpr::iterator(0), AffineExpr::parameter(InvariantId(0)));
        let clamped = (i.clone() - 2).min_with(n.clone() - 1).max_with(0.into());
        let wrapped = AffineExpr::select(i.clone().at_least(n.clone()), i.clone() - n.clone(), i.clone());
        for (expr, expected, last) in [(clamped, i.clone() - 2, 11), (wrapped, i.clone(), 9)] {
            let mut constraints = Vec::new();
            assert_eq!(expr.simplify_for_interior(&|_| true, &mut constraints), expected);
            let is_interior = |iteration: i64| {
                let value = |atom: &Atom| AffineExpr::from(if *atom == Atom::Iterator(0) { iteration } else { 10 });
                Condition::all(constraints.clone()).rewrite(&value).is_true()
            };
            assert_eq!([is_interior(2), is_interior(last), is_interior(last + 1)], [true, true, false]);
        }
    }
}
