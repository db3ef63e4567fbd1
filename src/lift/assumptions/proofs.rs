//! Turns a proof obligation into a run-time check: a condition on parameters if possible, otherwise the sign of a
//! polynomial over a domain, otherwise a scan of data.

use crate::base::op::{Compare, FastMath};
use crate::base::{Op, Refusal, Scalar};
use crate::isl::Dim;
use crate::lift::assumptions::growth::GrowthDirections;
use crate::lift::assumptions::speculation::MAX_SPECULATED_SIZE;
use crate::lift::assumptions::state::Obligation;
use crate::lift::control::linear_cfg::{PointId, Position};
use crate::lift::control::linear_region::LinearRegion;
use crate::lift::idioms::c::match_complex_nan_check;
use crate::lift::scev::facts::KnownFacts;
use crate::lift::scev::symbols::{
    MAX_MAGNITUDE, add, as_symbol, is_condition_within_limits, is_non_negative, is_within_limits,
};
use crate::lift::statements::StatementBuilder;
use crate::lift::statements::values::ValueBuilder;
use crate::lift::{LiftError, LiftResult};
use crate::llvm::IrValue;
use crate::scop::{
    AffineExpr, Assumption, AssumptionKind, Atom, COEFFICIENT_LIMIT, Condition, Node, PARAMETER_LIMIT, ValueId,
};

/// A bound whose constant is at least this large is rarely violated, so a conservative check is sufficient.
const LARGE_CONSTANT: i64 = 1 << 30;

pub struct Prover<'c, 'a> {
    pub builder: &'c mut StatementBuilder<'a>,
    /// The facts proved so far. Later ones are excluded, because the guard may rely on a result before it has run the
    /// remaining checks.
    pub facts: KnownFacts<'a>,
    growth_directions: GrowthDirections<'a>,
}

impl<'c, 'a> Prover<'c, 'a> {
    pub fn new(builder: &'c mut StatementBuilder<'a>) -> Self {
        Self {
            facts: KnownFacts::new(builder.linear.symbols),
            growth_directions: GrowthDirections::new(builder.linear),
            builder,
        }
    }

    /// Returns the assumptions that imply `obligation`. The outermost `fixed_depth` loops are restricted to their first
    /// iteration.
    pub fn prove(&mut self, obligation: &Obligation, fixed_depth: usize) -> LiftResult<Vec<Assumption>> {
        let linear = self.builder.linear;
        let condition =
            self.facts.simplify(&self.fix_outer_iterators(obligation.point, &obligation.condition, fixed_depth)?);
        let check = match &condition {
            _ if condition.is_true() => return Ok(Vec::new()),
            _ if linear.symbols.get_variance(&condition).depends_on_data => {
                return self.build_scans(obligation, &condition).map_err(|error| {
                    obligation.diagnostic.clone().unwrap_or_else(|| LiftError {
                        refusal: relocate_refusal(error, linear, obligation),
                        block: Some(linear.cfg.points[obligation.point].block),
                    })
                });
            }
            _ if linear.symbols.is_invariant(&condition) && condition != Condition::FALSE => condition,
            _ if let Some(check) = self.check_at_minimum(obligation.point, &condition, fixed_depth) => check,
            _ if linear.symbols.is_affine(&condition) => !self.facts.project_onto_parameters(
                linear.cfg.depth(obligation.point),
                &self.build_domain(obligation.point, fixed_depth)?.and(!condition),
            )?,
            _ => {
                return self
                    .build_polynomial_check(obligation, &condition, fixed_depth)
                    .map(|assumption| vec![assumption]);
            }
        };
        let check = self.facts.simplify(&check);
        if check.conjuncts().iter().any(|part| self.requires_small_sizes(part)) {
            return Err(self.build_unsatisfiable_error(obligation));
        }
        self.facts.add_fact(&check);
        Ok(check.conjuncts().iter().map(|part| Assumption::Condition(obligation.kind, part.clone())).collect())
    }

    /// Returns `condition` with the outermost `fixed_depth` iterators at zero.
    fn fix_outer_iterators(&self, point: PointId, condition: &Condition, fixed_depth: usize) -> LiftResult<Condition> {
        self.builder.linear.symbols.evaluate_at_first_iteration(condition, fixed_depth).ok_or_else(|| {
            self.build_limit_error(
                point,
                format!("a run-time check has too many terms, or a constant above {MAX_MAGNITUDE}"),
            )
        })
    }

    fn build_limit_error(&self, point: PointId, reason: String) -> LiftError {
        self.builder.linear.refuse_at(point, reason).refusal.into()
    }

    /// Returns true if `condition` holds only for very small trip counts.
    fn requires_small_sizes(&self, condition: &Condition) -> bool {
        condition.disjuncts().iter().all(|part| {
            let Condition::AtLeastZero(expr) = part else { return false };
            expr.constant() < MAX_SPECULATED_SIZE / 2
                && expr.terms().all(|(_, coefficient)| coefficient < 0)
                && self.growth_directions.holds_only_when_small(part)
        })
    }

    pub fn build_unsatisfiable_error(&self, obligation: &Obligation) -> LiftError {
        let reason = match obligation.kind {
            AssumptionKind::NoExit => "the nest has an early exit; express the exit condition in the loop bounds",
            _ => "an induction variable or a subscript wraps around; give it a wider, signed type",
        };
        obligation.diagnostic.clone().unwrap_or_else(|| self.builder.linear.refuse_at(obligation.point, reason))
    }

    /// Returns the iteration domain of `point`, with the outermost `fixed_depth` iterators at zero.
    pub fn build_domain(&self, point: PointId, fixed_depth: usize) -> LiftResult<Condition> {
        let (linear, program_point) = (self.builder.linear, &self.builder.linear.cfg.points[point]);
        let upper_bounds = program_point.loops.iter().enumerate().skip(fixed_depth).map(|(depth, &loop_id)| {
            AffineExpr::iterator(depth).at_most(linear.cfg.get_backedge_taken_count(loop_id).clone())
        });
        let domain = self.fix_outer_iterators(
            point,
            &Condition::all(upper_bounds).and(program_point.path_condition.domain.clone()),
            fixed_depth,
        )?;
        let lower_bounds = (0..program_point.loops.len()).map(|depth| {
            if depth < fixed_depth {
                AffineExpr::iterator(depth).equals(0)
            } else {
                AffineExpr::iterator(depth).at_least(0)
            }
        });
        Ok(Condition::all(lower_bounds).and(domain))
    }

    /// Returns the minimum of `expr` over the loop at `depth` around `point`, if `expr` is monotonic in it. Adds the
    /// required sign of the step to `signs`.
    fn minimize_over_loop(
        &self,
        point: PointId,
        expr: &AffineExpr,
        depth: usize,
        signs: &mut Vec<Condition>,
    ) -> Option<AffineExpr> {
        let linear = self.builder.linear;
        if !linear.symbols.get_variance(expr).varies_at(depth) {
            return Some(expr.clone());
        }
        let step = linear.symbols.get_step(expr, depth)?;
        let directions = [is_non_negative(step.clone()), is_non_negative(-step.clone())];
        let is_likely = |sign: i64| {
            linear.symbols.is_invariant(&step) && step.terms().all(|(_, coefficient)| coefficient * sign > 0)
        };
        let known =
            directions.iter().position(|direction| self.builder.assumptions.facts.simplify(direction).is_true());
        let direction_index = known.or_else(|| [1, -1].into_iter().position(is_likely))?;
        signs.push(self.facts.simplify(&directions[direction_index]));
        let iteration = if direction_index == 0 {
            0.into()
        } else {
            linear.cfg.get_backedge_taken_count(linear.cfg.points[point].loops[depth]).clone()
        };
        linear.symbols.substitute_iterator(expr, depth, &iteration)
    }

    /// Returns the monotonic `condition` evaluated at the corner of the iteration space where its expression is
    /// minimal. Returns `None` if that corner may be outside the domain and the check would then be too strict.
    fn check_at_minimum(&self, point: PointId, condition: &Condition, fixed_depth: usize) -> Option<Condition> {
        let linear = self.builder.linear;
        let Condition::AtLeastZero(expr) = condition else { return None };
        let mut signs = Vec::new();
        let lower = |expr: AffineExpr, depth| {
            if depth < fixed_depth {
                linear.symbols.substitute_iterator(&expr, depth, &0.into())
            } else {
                self.minimize_over_loop(point, &expr, depth, &mut signs)
            }
        };
        let minimum = (0..linear.cfg.depth(point))
            .rev()
            .try_fold(expr.clone(), lower)
            .filter(|minimum| linear.symbols.is_invariant(minimum))?;
        let check = self.facts.simplify(&is_non_negative(minimum));
        let is_exact = linear.cfg.points[point].path_condition.domain.is_true();
        let signs = Some(Condition::all(signs)).filter(|signs| linear.symbols.is_invariant(signs))?;
        (check.is_true() || is_exact || expr.constant() >= LARGE_CONSTANT).then(|| check.and(signs))
    }

    /// Returns the expression of one disjunct of `condition`. For `induction != limit`, it is the side on which the
    /// induction variable starts.
    fn select_disjunct(&self, condition: &Condition) -> Option<AffineExpr> {
        let symbols = self.builder.linear.symbols;
        let sides = condition
            .disjuncts()
            .iter()
            .filter_map(|part| if let Condition::AtLeastZero(expr) = part { Some(expr) } else { None });
        let is_decreasing = |expr: &&AffineExpr| {
            symbols.monomials(expr).iter().all(|(factors, coefficient)| {
                *coefficient < 0 || !factors.iter().any(|factor| matches!(factor, Atom::Iterator(_)))
            })
        };
        sides.clone().find(is_decreasing).or(sides.clone().next()).cloned()
    }

    /// Returns the assumption that the polynomial in `condition` is non-negative over the domain of `obligation`.
    fn build_polynomial_check(
        &mut self,
        obligation: &Obligation,
        condition: &Condition,
        fixed_depth: usize,
    ) -> LiftResult<Assumption> {
        let linear = self.builder.linear;
        let refuse = || {
            obligation.diagnostic.clone().unwrap_or_else(|| {
                linear.refuse_at(obligation.point, "a check or a subscript multiplies two induction variables")
            })
        };
        let expr = self.select_disjunct(condition).ok_or_else(refuse)?;
        let (mut products, mut constant) = (Vec::new(), AffineExpr::from(expr.constant()));
        for (atom, coefficient) in expr.terms() {
            let term = AffineExpr::from(atom.clone());
            let (invariant, varying): (Vec<_>, Vec<_>) = linear
                .symbols
                .factors(atom)
                .into_iter()
                .partition(|factor| linear.symbols.is_invariant(&AffineExpr::from(factor.clone())));
            let (factor, varying) =
                (linear.symbols.monomial(invariant), linear.symbols.monomial(varying) * coefficient);
            if linear.symbols.is_affine(&term) {
                constant = constant + term * coefficient;
            } else if linear.symbols.is_affine(&varying) && is_within_limits(&varying) {
                products.push((
                    as_symbol(&factor)
                        .or_else(|| as_symbol(&linear.symbols.intern_named(factor)))
                        .ok_or_else(refuse)?,
                    varying,
                ));
            } else {
                return Err(refuse());
            }
        }
        let depth = linear.cfg.depth(obligation.point);
        let domain = self.facts.simplify_domain(depth, &self.build_domain(obligation.point, fixed_depth)?)?;
        Ok(Assumption::NonNegative { kind: obligation.kind, depth, domain, products, constant })
    }

    /// Returns the scans that check the data-dependent `condition`. A complex multiplication calls a library routine if
    /// its result is NaN. That cannot happen for finite factors of bounded magnitude, so one scan per factor replaces a
    /// scan of all products.
    fn build_scans(&mut self, obligation: &Obligation, condition: &Condition) -> LiftResult<Vec<Assumption>> {
        let linear = self.builder.linear;
        let factors = match linear.symbols.list_data_values(condition)[..] {
            [comparison] if linear.get_data_symbol(comparison).is_some_and(|flag| *condition == flag.at_least(0)) => {
                match_complex_nan_check(linear, comparison)
            }
            _ => None,
        };
        match factors {
            Some(factors) => {
                factors.into_iter().map(|factor| self.build_scan(obligation, &Condition::TRUE, Some(factor))).collect()
            }
            None => Ok(vec![self.build_scan(obligation, condition, None)?]),
        }
    }

    /// Returns the scan that checks the magnitude of `factor` or, without one, `condition`. It iterates only over the
    /// loops in which the data varies.
    fn build_scan(
        &mut self,
        obligation: &Obligation,
        condition: &Condition,
        factor: Option<IrValue>,
    ) -> LiftResult<Assumption> {
        let (linear, point) = (self.builder.linear, obligation.point);
        let mut probe = ValueBuilder::new(self.builder, Position::last(point), true);
        for value in linear.symbols.list_data_values(condition).into_iter().chain(factor) {
            probe.build_value((value, 0))?;
        }
        let (probe_body, path_domain) = (probe.numbering.body, &linear.cfg.points[point].path_condition.domain);
        let uses = |condition: &Condition, depth| {
            linear.symbols.substitute_in_condition(condition, depth, &0.into()).as_ref() != Some(condition)
        };
        let (mut condition, mut depth) = (condition.clone(), linear.cfg.depth(point));
        let deepest = linear.cfg.points.keys().map(|point| linear.cfg.depth(point)).max();
        if depth > 2 && Some(depth) == deepest && (0..depth).all(|depth| probe_body.uses_iterator(depth)) {
            return Err(linear.refuse_at(
                point,
                "a check in the innermost loop would take as long as the nest; check its inputs before it",
            ));
        }
        let (mut points, known) = self.facts.build_sets(depth, &self.build_domain(point, 0)?, &Condition::TRUE);
        points = points.gist_params(known.clone().params());
        let is_other_exit = |other: &Obligation| {
            other.kind == AssumptionKind::NoExit
                && other.point != point
                && linear.symbols.get_variance(&other.condition).depends_on_data
        };
        let has_other_exit = factor.is_none() && self.builder.assumptions.obligations.iter().any(is_other_exit);
        for unused in (0..depth).rev().filter(|&depth| !probe_body.uses_iterator(depth)) {
            let first_iteration = points.clone().eliminate(Dim::Out, unused, 1).fix(Dim::Out, unused, 0);
            // A read that the original makes only in a later iteration must not move ahead of another exit.
            if has_other_exit && !first_iteration.clone().intersect_params(known.clone().params()).is_subset(&points)? {
                continue;
            }
            if uses(&condition, unused) {
                let minimum = self
                    .select_disjunct(&condition)
                    .filter(|_| !path_domain.uses_iterator(unused))
                    .and_then(|expr| self.minimize_with_invariant_data(point, &expr, unused));
                let Some(minimum) = minimum else { continue };
                condition = is_non_negative(minimum);
            }
            points = first_iteration;
            if unused + 1 == depth {
                (points, depth) = (points.project_out(Dim::Out, unused, 1), unused);
            }
        }
        let mut builder = ValueBuilder::new(self.builder, Position::last(point), true);
        let result = match factor {
            Some(factor) => build_magnitude_check(&mut builder, factor)?,
            None => builder.build_condition(&condition)?,
        };
        let mut body = builder.numbering.body;
        if body.values.keys().next_back() != Some(result) {
            body.push(Scalar::BOOL, Node::Apply(Op::Freeze, vec![result]));
        }
        let domain =
            Some(Condition::from_set(&points.coalesce())?).filter(is_condition_within_limits).ok_or_else(|| {
                let reason = format!(
                    "a run-time check has a very large constant or factor, and the limits are \
                     {PARAMETER_LIMIT} and {COEFFICIENT_LIMIT}"
                );
                self.build_limit_error(point, reason)
            })?;
        // The scan of a factor guards no exit, so it runs by itself after all the others.
        let position = if factor.is_some() { vec![u32::MAX] } else { linear.cfg.get_position(point) };
        Ok(Assumption::Scan { kind: obligation.kind, position, depth, domain, body })
    }

    /// Like [`Self::minimize_over_loop`], for an `expr` whose data-dependent terms are invariant in the loop.
    fn minimize_with_invariant_data(&self, point: PointId, expr: &AffineExpr, depth: usize) -> Option<AffineExpr> {
        let symbols = self.builder.linear.symbols;
        let terms = expr.terms().map(|(atom, coefficient)| AffineExpr::from(atom.clone()) * coefficient);
        let data: AffineExpr = terms.filter(|term| symbols.get_variance(term).depends_on_data).sum();
        let mut signs = Vec::new();
        let minimum = self.minimize_over_loop(point, &(expr.clone() - data.clone()), depth, &mut signs)?;
        let is_data_invariant =
            symbols.substitute_iterator(&data, depth, &0.into())? == data && signs.iter().all(Condition::is_true);
        add(&minimum, &data).filter(|_| is_data_invariant)
    }
}

/// Emits a check that `factor` is small enough for the product of two such values to be finite.
fn build_magnitude_check(builder: &mut ValueBuilder, factor: IrValue) -> LiftResult<ValueId> {
    let value = builder.build_value((factor, 0))?;
    let ty = builder.ty(value);
    let limit = if ty == Scalar::Float { 1e18f32.to_bits().into() } else { 1e150f64.to_bits().into() };
    let magnitude = builder.push(ty, Node::Apply(Op::Intrinsic("fabs".into(), FastMath::NONE), vec![value]));
    let limit = builder.push(ty, Node::Constant(limit));
    Ok(builder.compare(Compare::FOlt, magnitude, limit))
}

/// Returns the refusal of `error` with the source location of `obligation`, instead of that of the tested value.
fn relocate_refusal(error: LiftError, linear: &LinearRegion, obligation: &Obligation) -> Refusal {
    match error.refusal {
        Refusal::Unsupported { reason, .. } => linear.refuse_at(obligation.point, reason).refusal,
        other => other,
    }
}
