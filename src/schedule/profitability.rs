//! Decides whether a plan is faster than the original: at compile time for the nominal size, and at run time, through
//! a [`SizeTest`], for the actual size.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::analysis::ValueRange;
use crate::base::refusal::Result;
use crate::base::{Op, Refusal};
use crate::cost::{Estimate, Problem, table};
use crate::isl::Dim;
use crate::plan::{CostTerm, SizeTest};
use crate::scop::{AffineExpr, Assumption, Condition, Node, ParameterSpace, StatementId, Storage, Value};

/// The estimated speedup that a plan needs, which allows for the error of the cost model.
const MIN_SPEEDUP: f64 = 1.3;
/// The speedup needed if it comes only from memory traffic, which the model estimates less accurately.
const MIN_MEMORY_SPEEDUP: f64 = 1.5;
/// The speedup needed if a hot statement calls the math library, whose cost depends on the arguments.
const MIN_CALL_SPEEDUP: f64 = 1.8;
/// If the compute speedup is below this, the size test also counts the savings in memory traffic.
const COMPUTE_BOUND_SPEEDUP: f64 = 2.0;
/// The original must take at least this many cycles for the minimum-size check to pass.
const MIN_ORIGINAL_CYCLES: f64 = 2.0 * table::KERNEL_CALL_CYCLES;
/// The minimum-size check accepts this fraction of the break-even instance count, which assumes equal parameters.
const BREAK_EVEN_FRACTION: f64 = 0.7;
/// The largest parameter value that the search for the break-even point tries.
const MAX_BREAK_EVEN_SIZE: i64 = 32;

/// Returns the run-time test under which a plan with the cost `optimized` is expected to be faster than `baseline`.
/// Fails with [`Refusal::Unprofitable`] if it is not faster at the nominal size, or at sizes that are constants.
pub fn build_size_test(problem: &Problem, baseline: &Estimate, optimized: &Estimate) -> Result<SizeTest> {
    tracing::debug!(baseline.cycles, baseline.compute_cycles, optimized.cycles, optimized.compute_cycles, "estimates");
    if problem.options.force {
        return Ok(SizeTest::ALWAYS);
    }
    let min_speedup = if has_hot_library_call(problem) {
        MIN_CALL_SPEEDUP
    } else if baseline.compute_cycles < MIN_SPEEDUP * optimized.compute_cycles {
        MIN_MEMORY_SPEEDUP
    } else {
        MIN_SPEEDUP
    };
    let is_nest = problem.analyses.statements.values().any(|statement| statement.depth() > 1);
    if !is_nest || baseline.cycles < min_speedup * optimized.cycles + table::KERNEL_CALL_CYCLES {
        return Err(Refusal::Unprofitable("no order that keeps the same bits is expected to be clearly faster".into()));
    }
    let hottest = problem.find_hottest(&problem.analyses.statements.keys().collect_vec());
    let (extents, instance_count) =
        (problem.domains[hottest].list_symbolic_extents(), problem.domains[hottest].instance_count);
    let mut savings = baseline.terms.clone();
    savings.extend(optimized.terms.iter().map(|term| CostTerm { cycles: term.cycles * -MIN_SPEEDUP, ..term.clone() }));
    savings.extend(list_pointer_check_terms(problem));
    savings.extend(list_scan_terms(problem)?);
    savings.push(CostTerm { cycles: -table::KERNEL_CALL_CYCLES, factors: Vec::new() });
    if baseline.compute_cycles < COMPUTE_BOUND_SPEEDUP * optimized.compute_cycles {
        let saved_cycles = (baseline.cycles - baseline.compute_cycles) - (optimized.cycles - optimized.compute_cycles);
        savings.extend(list_memory_terms(problem, hottest, (saved_cycles / instance_count).max(0.0)));
    }
    let (savings, duration) = (combine_like_terms(savings), combine_like_terms(optimized.terms.clone()));
    if savings.iter().all(|term| term.factors.is_empty()) {
        return match savings.iter().map(|term| term.cycles).sum::<f64>() > 0.0 {
            true => Ok(SizeTest { min_size: Condition::TRUE, savings, duration }),
            false => Err(Refusal::Unprofitable("its sizes are too small to gain".into())),
        };
    }
    let min_instances = MIN_ORIGINAL_CYCLES / (baseline.compute_cycles / instance_count);
    let min_instances = min_instances.max(BREAK_EVEN_FRACTION * find_break_even_instances(&extents, &savings));
    Ok(SizeTest { min_size: build_min_size_check(&extents, min_instances), savings, duration })
}

fn has_hot_library_call(problem: &Problem) -> bool {
    let is_call = |value: &Value| matches!(&value.node, Node::Apply(op @ Op::Call { .. }, _) if !op.is_square_root());
    let mut statements = problem.analyses.statements.iter();
    statements.any(|(id, statement)| !problem.is_cold(id) && statement.body.values.values().any(is_call))
}

/// Returns terms that save `cycles` for each instance of statement `id` whose data exceeds the last-level cache.
fn list_memory_terms(problem: &Problem, id: StatementId, cycles: f64) -> [CostTerm; 2] {
    let (statement, extents) = (&problem.analyses.statements[id], problem.domains[id].list_symbolic_extents());
    let arrays = statement.accesses().map(|access| access.array).unique();
    let bytes_per_output: f64 = arrays.map(|array| problem.analyses.arrays[array].element.bytes() as f64).sum();
    let cached_outputs = table::LAST_LEVEL_CACHE_TO_L2_RATIO * problem.target.l2_bytes as f64 / bytes_per_output;
    let reuse_loops = (0..extents.len()).filter(|&iterator| statement.primary_write().is_invariant_in(iterator));
    let reuse_extents = reuse_loops.map(|iterator| extents[iterator].clone()).collect();
    [CostTerm { cycles, factors: extents }, CostTerm { cycles: -cycles * cached_outputs, factors: reuse_extents }]
}

/// Returns the product of `extents` at the smallest common value of all parameters for which `savings` is positive.
fn find_break_even_instances(extents: &[AffineExpr], savings: &[CostTerm]) -> f64 {
    let evaluate_product = |factors: &[AffineExpr], size: i64| -> f64 {
        factors.iter().map(|factor| factor.rewrite(&|_| size.into()).constant().max(0) as f64).product()
    };
    let is_profitable =
        |&size: &i64| savings.iter().map(|term| term.cycles * evaluate_product(&term.factors, size)).sum::<f64>() > 0.0;
    evaluate_product(extents, (1..MAX_BREAK_EVEN_SIZE).find(is_profitable).unwrap_or(MAX_BREAK_EVEN_SIZE))
}

/// Returns an affine condition that is necessary for the product of `extents` to reach `min_instances`.
/// By the AM-GM inequality, `n` factors with the product `p` have a sum of at least `n * p^(1/n)`.
fn build_min_size_check(extents: &[AffineExpr], min_instances: f64) -> Condition {
    let constant_product: f64 =
        extents.iter().filter_map(AffineExpr::as_constant).map(|extent| extent as f64).product();
    let symbolic = extents.iter().filter(|extent| extent.as_constant().is_none()).cloned().collect_vec();
    let (count, min_product) = (symbolic.len() as f64, min_instances / constant_product);
    symbolic.into_iter().sum::<AffineExpr>().at_least((count * min_product.powf(1.0 / count.max(1.0))) as i64)
}

/// Returns the cost of checking the accessed entries of each pointer table, as negative savings.
fn list_pointer_check_terms(problem: &Problem) -> Vec<CostTerm> {
    let analyses = problem.analyses;
    let accesses =
        analyses.statements.iter().flat_map(|(id, statement)| statement.accesses().map(move |access| (id, access)));
    let entry_counts = accesses.filter_map(|(id, access)| {
        let Storage::PointerTable { table, .. } = analyses.arrays[access.array].storage else { return None };
        let subscripts = &access.subscripts[..analyses.rank(table)];
        let iterators = subscripts.iter().filter_map(|subscript| subscript.as_affine()?.depth().checked_sub(1));
        Some((
            access.array,
            iterators.map(|iterator| problem.domains[id].extents[iterator].symbolic.clone()).collect_vec(),
        ))
    });
    entry_counts.unique().map(|(_, factors)| CostTerm { cycles: -table::POINTER_CHECK_CYCLES, factors }).collect()
}

/// Returns the cost of the scalar loops with which the run-time checks scan data, as negative savings.
fn list_scan_terms(problem: &Problem) -> Result<Vec<CostTerm>> {
    let mut terms = Vec::new();
    for (id, read, _) in problem.analyses.list_index_arrays() {
        let extents = problem.domains[id].extents.iter().enumerate();
        let extents = extents.filter(|(iterator, _)| !read.is_invariant_in(*iterator));
        // Each element is scanned once, so at most one loop counts for each subscript, as in a sliding window.
        let factors = extents.take(read.subscripts.len()).map(|(_, extent)| extent.symbolic.clone()).collect();
        terms.push(CostTerm { cycles: -table::SCAN_ITERATION_CYCLES, factors });
    }
    for assumption in &problem.analyses.assumptions {
        let Assumption::Scan { depth, domain, body, .. } = assumption else { continue };
        let points = ParameterSpace::from_conditions([domain]).build_set(*depth, domain);
        let compute_extent = |iterator: usize| {
            let values = points.clone().project_out(Dim::Out, iterator + 1, depth - iterator - 1);
            Ok(ValueRange::from_set(values.project_out(Dim::Out, 0, iterator))?.get_extent())
        };
        let factors = (0..*depth).map(compute_extent).flatten_ok().collect::<Result<_>>()?;
        let cycles = -table::SCAN_ITERATION_CYCLES - table::SCAN_OPERATION_CYCLES * body.values.len() as f64;
        terms.push(CostTerm { cycles, factors });
    }
    Ok(terms)
}

/// Folds constant factors and adds terms with equal factors, to minimize the work of the run-time test.
fn combine_like_terms(terms: Vec<CostTerm>) -> Vec<CostTerm> {
    let mut sums = BTreeMap::<Vec<AffineExpr>, f64>::new();
    for CostTerm { cycles, factors } in terms {
        let constant: f64 =
            factors.iter().filter_map(AffineExpr::as_constant).map(|factor| factor.max(0) as f64).product();
        let symbolic = factors.into_iter().filter(|factor| factor.as_constant().is_none()).sorted();
        *sums.entry(symbolic.collect()).or_default() += cycles * constant;
    }
    sums.into_iter()
        .filter(|(_, cycles)| *cycles != 0.0)
        .map(|(factors, cycles)| CostTerm { cycles, factors })
        .collect()
}
