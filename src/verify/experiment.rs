//! Differential execution: runs a scop once, and compares the forms derived from it with that result.

use super::inputs::generate_inputs;
use crate::base::machine::ExecutionResult;
use crate::base::machine::memory::State;
use crate::base::{Scalar, SourceLocation};
use crate::kernel::Kernel;
use crate::kernel::interpreter::{KernelOutcome, run_kernel};
#[cfg(test)]
use crate::plan::{Plan, interpreter::run_plan};
use crate::scop::interpreter::run_scop;
use crate::scop::{Access, Array, Assumption, Loop, Scop, Statement, StatementRole, Storage, Store};

pub struct Experiment {
    initial_state: State,
    expected_state: State,
    seed: u64,
}

impl Experiment {
    /// `parameters` gives inputs and invariant loads by name. The seed decides the rest, the data and the layout.
    pub fn new(scop: &Scop, parameters: &[(&str, i64)], seed: u64) -> ExecutionResult<Self> {
        let scop = &add_scan_statements(scop);
        let initial_state = generate_inputs(scop, parameters, seed)?;
        let mut expected_state = initial_state.clone();
        run_scop(scop, &mut expected_state)?;
        Ok(Self { initial_state, expected_state, seed })
    }

    /// `scop` is a rewritten form of the reference scop.
    #[cfg(test)]
    pub fn check_scop(&self, scop: &Scop) -> ExecutionResult<()> {
        let mut state = self.initial_state.clone();
        run_scop(scop, &mut state)?;
        self.compare(&state)
    }

    #[cfg(test)]
    pub fn check_plan(&self, scop: &Scop, plan: &Plan) -> ExecutionResult<()> {
        let mut state = self.initial_state.clone();
        run_plan(scop, plan, &mut state)?;
        self.compare(&state)
    }

    /// Runs `kernel` without scratch memory, then with it. A kernel that falls back passes if it had no side effect.
    pub fn check_kernel(&self, kernel: &Kernel) -> ExecutionResult<KernelOutcome> {
        let run_and_compare = |scratch_filler| {
            let mut state = self.initial_state.clone();
            let outcome = run_kernel(kernel, &mut state, scratch_filler)?;
            if outcome == KernelOutcome::Ran { self.compare(&state).map(|()| outcome) } else { Ok(outcome) }
        };
        match run_and_compare(None)? {
            KernelOutcome::Ran => Ok(KernelOutcome::Ran),
            // Zero bytes make a division by uninitialized scratch memory trap, and 0xff bytes are a NaN.
            KernelOutcome::FellBack(_) => run_and_compare(Some([0, 0xff, 0x41][self.seed as usize % 3])),
        }
    }

    fn compare(&self, state: &State) -> ExecutionResult<()> {
        let (actual, expected) = (&state.effects, &self.expected_state.effects);
        if let Some(address) = self.expected_state.memory.find_first_difference(&state.memory) {
            return Err(format!("leaves other bits at {address:#x}; the inputs are {:x?}", state.live_ins));
        }
        if let Some((callee, arguments)) = actual.calls.difference(&expected.calls).next() {
            return Err(format!("calls {callee} with {arguments:x?}, which the original does not"));
        }
        if let Some((op, operands)) = actual.float_operations.difference(&expected.float_operations).min() {
            return Err(format!("applies {op:?} to {operands:x?}, which the original does not"));
        }
        if actual.errno == expected.errno {
            Ok(())
        } else {
            Err(format!("leaves errno {}, not {}", actual.errno, expected.errno))
        }
    }
}

/// Returns `scop` with one more statement for each scan, so that its reads and operations count as the original's.
fn add_scan_statements(scop: &Scop) -> Scop {
    let mut extended = scop.clone();
    for assumption in &scop.assumptions {
        let Assumption::Scan { depth, domain, body, .. } = assumption else { continue };
        let Some(result) = body.values.keys().next_back() else { continue };
        let storage = Storage::Temporary { rank: 0 };
        let array = extended.arrays.push(Array { name: String::new(), element: Scalar::BOOL, storage });
        let loops = (0..*depth).map(|_| extended.loops.push(Loop::default())).collect();
        extended.statements.push(Statement {
            location: SourceLocation::default(),
            loops,
            domain: domain.clone(),
            body: body.clone(),
            stores: vec![Store { access: Access::new(array, []), value: result }],
            is_errno_ordered: false,
            role: StatementRole::default(),
        });
    }
    extended
}
