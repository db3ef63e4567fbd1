//! A small language for the scops of tests.
//!
//! ```text
//! float A, alpha;  i32 K;            # Element types. The default is double.
//! temporary T;  rows B;  out best;   # No memory of its own; behind row pointers; a result of the region.
//! assume n >= 1;
//! for i in 0..n, j in 0..=i {        # `for i in 0..n: statement` does without braces, as does `if`.
//!     s = 0.0;                       # A scalar that is assigned is a temporary, and any other an input.
//!     for k in 0..m { s += A[i][k] * B[k][j] }
//!     if j > 0 and (i + j) % 2 == 0 { C[i][j] = alpha * s } else { C[i][j] = D[K[i] & 7] }
//!     if s > 1.0: best = s           # A condition on data is a predicate. With braces, a temporary holds it.
//!     X[i], Y[j] = Y[j], X[i]        # One statement with two stores. It reads everything first.
//! }
//! ```
//!
//! Values have C's operators, casts such as `i32(x)`, and `min`, `max`, `abs`, `sqrt`, `fma` and `select`. `log` and
//! `exp` are calls that set `errno`. An array's strides, but for the last, are the parameters `A.stride0` and so on.

mod affine;
mod infix;
mod scanner;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use self::infix::{Infix, InfixKind};
use self::scanner::{ParseResult, Scanner};
use self::values::StatementBuilder;
use crate::base::Scalar;

use crate::base::text::parse_scalar_type;

use crate::scop::{
    Access, AffineExpr, Array, ArrayId, Assumption, AssumptionKind, Condition, Invariant, InvariantId, Loop, LoopId,
    MemoryRef, Scop, Source, Storage, Store,
};

#[track_caller]
pub fn scop(text: &str) -> Scop {
    let mut builder = ScopBuilder::default();
    let scanner = &mut Scanner::new(text);
    while !scanner.is_at_end() {
        if let Err(error) = builder.parse_item(scanner, &Context::default()) {
            panic!("{error}\n{text}");
        }
    }
    builder.finish()
}

#[derive(Default)]
struct ScopBuilder {
    scop: Scop,
    types: BTreeMap<String, Scalar>,
    /// Pairs such as `("rows", "B")`.
    attributes: BTreeSet<(&'static str, String)>,
}

/// The loops and conditions that enclose a statement.
#[derive(Clone, Default)]
struct Context<'t> {
    loops: Vec<LoopId>,
    conditions: Vec<Condition>,
    /// Conditions on data, each with the value that it must have.
    predicates: Vec<(Predicate<'t>, bool)>,
}

#[derive(Clone)]
enum Predicate<'t> {
    Computed(Infix<'t>),
    Stored(ArrayId),
}

impl ScopBuilder {
    fn finish(mut self) -> Scop {
        let scop = &self.scop;
        let in_memory = scop
            .arrays
            .keys()
            .filter(|&array| !scop.arrays[array].is_temporary() && scop.rank(array) > 0)
            .collect_vec()
            .into_iter();
        let distinct = in_memory.clone().filter(|&array| scop.is_written(array) && scop.rank(array) > 1);
        let pairs =
            in_memory.array_combinations().filter(|&[left, right]| scop.is_written(left) || scop.is_written(right));
        let disjoint = pairs.map(|[left, right]| Assumption::Disjoint(MemoryRef::Array(left), MemoryRef::Array(right)));
        let assumptions = distinct.map(Assumption::Distinct).chain(disjoint).collect_vec();
        self.scop.assumptions.extend(assumptions);
        self.scop
    }

    fn parse_item<'t>(&mut self, scanner: &mut Scanner<'t>, context: &Context<'t>) -> ParseResult<()> {
        let parse_names = |scanner: &mut Scanner| {
            scanner.parse_list(";", |scanner| scanner.parse_word("a name", |word| Some(word.to_owned())))
        };
        if let Ok(ty) = scanner.parse_word("a type", |word| parse_scalar_type(word).filter(|ty| ty.bits() >= 8)) {
            self.types.extend(parse_names(scanner)?.into_iter().map(|name| (name, ty)));
        } else if let Some(attribute) =
            ["temporary", "rows", "out"].into_iter().find(|attribute| scanner.consume(attribute))
        {
            self.attributes.extend(parse_names(scanner)?.into_iter().map(|name| (attribute, name)));
        } else if scanner.consume("assume") {
            let infix = Infix::parse(scanner)?;
            self.declare_parameters(&infix, context);
            self.scop
                .assumptions
                .push(Assumption::Condition(AssumptionKind::MainPath, self.to_condition(&infix, context)?));
        } else if scanner.consume("for") {
            self.parse_loops(scanner, context.clone())?;
        } else if scanner.consume("if") {
            self.parse_branch(scanner, context)?;
        } else {
            self.parse_assignment(scanner, context)?;
        }
        scanner.consume(";");
        Ok(())
    }

    fn parse_block<'t>(&mut self, scanner: &mut Scanner<'t>, context: &Context<'t>) -> ParseResult<()> {
        if scanner.consume(":") {
            return self.parse_item(scanner, context);
        }
        scanner.expect("{")?;
        while !scanner.consume("}") {
            self.parse_item(scanner, context)?;
        }
        Ok(())
    }

    fn parse_loops<'t>(&mut self, scanner: &mut Scanner<'t>, mut context: Context<'t>) -> ParseResult<()> {
        let name = scanner.parse_word("an iterator", Some)?.to_owned();
        let mut parse_bound = |scanner: &mut Scanner| {
            let infix = Infix::parse(scanner)?;
            self.declare_parameters(&infix, &context);
            self.to_affine(&infix, &context)
        };
        let first = scanner.expect("in").and_then(|()| parse_bound(scanner))?;
        let last = if scanner.consume("..=") {
            parse_bound(scanner)?
        } else {
            scanner.expect("..").and_then(|()| parse_bound(scanner))? - 1
        };
        let iterator = AffineExpr::iterator(context.loops.len());
        context.conditions.extend([iterator.clone().at_least(first), iterator.at_most(last)]);
        context.loops.push(self.scop.loops.push(Loop { name, ..Loop::default() }));
        if scanner.consume(",") { self.parse_loops(scanner, context) } else { self.parse_block(scanner, &context) }
    }

    fn parse_branch<'t>(&mut self, scanner: &mut Scanner<'t>, context: &Context<'t>) -> ParseResult<()> {
        let infix = Infix::parse(scanner)?;
        let (mut then, mut otherwise) = (context.clone(), context.clone());
        if let Ok(condition) = self.to_condition(&infix, context) {
            then.conditions.push(condition.clone());
            otherwise.conditions.push(!condition);
        } else {
            let predicate =
                if scanner.is_next(":") { Predicate::Computed(infix) } else { self.store_flag(&infix, context)? };
            then.predicates.push((predicate.clone(), true));
            otherwise.predicates.push((predicate, false));
        }
        self.parse_block(scanner, &then)?;
        if scanner.consume("else") { self.parse_block(scanner, &otherwise) } else { Ok(()) }
    }

    fn store_flag<'t>(&mut self, infix: &Infix, context: &Context) -> ParseResult<Predicate<'t>> {
        let flag = Array { name: String::new(), element: Scalar::BOOL, storage: Storage::Temporary { rank: 0 } };
        let flag = self.scop.arrays.push(flag);
        let mut values = StatementBuilder::new(self, context)?;
        let value = values.build_value(infix, Scalar::BOOL)?;
        let statement = values.finish(vec![Store { access: Access::new(flag, []), value }]);
        self.scop.statements.push(statement);
        Ok(Predicate::Stored(flag))
    }

    fn parse_assignment(&mut self, scanner: &mut Scanner, context: &Context) -> ParseResult<()> {
        let mut targets = vec![Infix::parse_operand(scanner)?];
        while scanner.consume(",") {
            targets.push(Infix::parse_operand(scanner)?);
        }
        let operator = ["+", "-", "*", "/", "^", "|", "&"].into_iter().find(|operator| scanner.consume(operator));
        let mut assignments = Vec::new();
        for target in &targets {
            let InfixKind::Name(name, subscripts) = &target.kind else {
                return target.position.fail_expected("a statement");
            };
            scanner.expect(if assignments.is_empty() { "=" } else { "," })?;
            let mut source = Infix::parse(scanner)?;
            if let Some(operator) = operator {
                source = Infix {
                    position: target.position,
                    kind: InfixKind::Chain(Box::new(target.clone()), vec![(operator, source)]),
                };
            }
            let array = self.get_or_add_array(name, subscripts.len());
            assignments.push((array, self.scop.arrays[array].element, subscripts, source));
        }
        let (mut values, mut stores) = (StatementBuilder::new(self, context)?, Vec::new());
        for (array, element, subscripts, source) in assignments {
            let value = values.build_value(&source, element)?;
            stores.push(Store { access: values.build_access(array, subscripts)?, value });
        }
        let statement = values.finish(stores);
        self.scop.statements.push(statement);
        Ok(())
    }

    fn find_array(&self, name: &str) -> Option<ArrayId> {
        self.scop.arrays.iter().find(|(_, array)| array.name == name).map(|(id, _)| id)
    }

    fn find_invariant(&self, name: &str) -> Option<InvariantId> {
        self.scop.invariants.iter().find(|(_, invariant)| invariant.name == name).map(|(id, _)| id)
    }

    fn get_type(&self, name: &str) -> Scalar {
        self.types.get(name).copied().unwrap_or(Scalar::Double)
    }

    /// Returns the invariant `name`. If it is new, `source` makes it the next live-in or live-out.
    fn get_or_add_invariant(&mut self, name: &str, ty: Scalar, source: fn(usize) -> Source) -> InvariantId {
        self.find_invariant(name).unwrap_or_else(|| {
            let has_same_kind = |invariant: &&Invariant| {
                std::mem::discriminant(&invariant.source) == std::mem::discriminant(&source(0))
            };
            let source = source(self.scop.invariants.values().filter(has_same_kind).count());
            self.scop.invariants.push(Invariant { name: name.to_owned(), ty, source })
        })
    }

    fn get_or_add_array(&mut self, name: &str, rank: usize) -> ArrayId {
        self.find_array(name).unwrap_or_else(|| {
            let element = self.get_type(name);
            let storage = self.build_storage(name, element, rank);
            self.scop.arrays.push(Array { name: name.to_owned(), element, storage })
        })
    }

    fn build_storage(&mut self, name: &str, element: Scalar, rank: usize) -> Storage {
        let [is_temporary, has_rows, is_result] =
            ["temporary", "rows", "out"].map(|attribute| self.attributes.contains(&(attribute, name.to_owned())));
        if is_temporary || (rank == 0 && !is_result) {
            return Storage::Temporary { rank };
        }
        if has_rows {
            let table = format!("{name}.rows");
            self.types.insert(table.clone(), Scalar::POINTER);
            return Storage::PointerTable {
                table: self.get_or_add_array(&table, rank - 1),
                offset: 0.into(),
                strides: vec![element.bytes().into()],
            };
        }
        let base = self.get_or_add_invariant(
            &format!("{name}.base"),
            Scalar::POINTER,
            if is_result { Source::LiveOut } else { Source::LiveIn },
        );
        let get_element_stride = |dimension| match dimension + 1 == rank {
            true => AffineExpr::from(1),
            false => AffineExpr::parameter(self.get_or_add_invariant(
                &format!("{name}.stride{dimension}"),
                Scalar::INDEX,
                Source::LiveIn,
            )),
        };
        Storage::Strided {
            base,
            strides: (0..rank).map(get_element_stride).map(|stride| stride * element.bytes()).collect(),
        }
    }

    /// Declares each unknown name in `infix` as a parameter, unless its declared type is not `i64`.
    fn declare_parameters(&mut self, infix: &Infix, context: &Context) {
        match &infix.kind {
            InfixKind::Name(name, subscripts) if subscripts.is_empty() => {
                let is_known = self.find_affine_atom(name, context).is_some() || self.find_array(name).is_some();
                if !is_known && self.types.get(*name).is_none_or(|&ty| ty == Scalar::INDEX) {
                    self.get_or_add_invariant(name, Scalar::INDEX, Source::LiveIn);
                }
            }
            InfixKind::Call(_, operands) => {
                operands.iter().for_each(|operand| self.declare_parameters(operand, context))
            }
            InfixKind::Negative(operand) => self.declare_parameters(operand, context),
            InfixKind::Chain(first, rest) => {
                self.declare_parameters(first, context);
                rest.iter().for_each(|(_, operand)| self.declare_parameters(operand, context));
            }
            InfixKind::Name(..) | InfixKind::Number(_) => {}
        }
    }

    fn find_affine_atom(&self, name: &str, context: &Context) -> Option<AffineExpr> {
        let depth = context.loops.iter().rposition(|&id| self.scop.loops[id].name == name);
        let parameter = self.find_invariant(name).filter(|&id| self.scop.invariants[id].ty == Scalar::INDEX);
        depth.map(AffineExpr::iterator).or(parameter.map(AffineExpr::parameter))
    }

    fn to_affine(&self, infix: &Infix, context: &Context) -> ParseResult<AffineExpr> {
        infix.to_affine(&|name| self.find_affine_atom(name, context))
    }

    fn to_condition(&self, infix: &Infix, context: &Context) -> ParseResult<Condition> {
        infix.to_condition(&|name| self.find_affine_atom(name, context))
    }
}
