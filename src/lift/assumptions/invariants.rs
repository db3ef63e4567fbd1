//! Translates symbols to the scop's invariants, each after its operands.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use num_integer::gcd;

use crate::base::op::{Binary, Cast};
use crate::base::{Op, PrimaryMap, Refusal, Scalar, SourceLocation, limits};
use crate::lift::assumptions::state::Assumptions;
use crate::lift::control::linear_region::LinearRegion;
use crate::lift::memory::ObjectStorage;
use crate::lift::memory::addresses::get_symbol_name;
use crate::lift::scev::EntryRanges;
use crate::lift::scev::symbols::{SymbolId, SymbolKind, SymbolicExpr, as_symbol, coefficient_gcd};
use crate::lift::{LiftError, LiftResult};
use crate::llvm::IrValue;
use crate::scop::{
    Access, AffineExpr, Assumption, AssumptionKind, Atom, Body, Condition, Invariant, InvariantId, Node,
    PARAMETER_LIMIT, Source, Storage, WriteCheck,
};

/// The product of two factors of at most this magnitude does not overflow.
const FACTOR_LIMIT: i64 = 1 << 31;

pub struct InvariantBuilder<'a> {
    linear: &'a LinearRegion<'a>,
    assumed: &'a Assumptions<'a>,
    pub invariants: PrimaryMap<InvariantId, Invariant>,
    pub live_ins: Vec<IrValue>,
    /// The assumptions under which the invariants do not overflow.
    pub assumptions: Vec<Assumption>,
    /// See [`crate::scop::Scop::proven`].
    pub proven: BTreeSet<Condition>,
    entry_ranges: EntryRanges<'a>,
    /// The invariant of each translated symbol, in the symbol's type.
    translated: BTreeMap<SymbolId, InvariantId>,
    interned: HashMap<(Source, Scalar), InvariantId>,
}

impl<'a> InvariantBuilder<'a> {
    pub fn new(linear: &'a LinearRegion<'a>, assumed: &'a Assumptions<'a>) -> Self {
        Self {
            linear,
            assumed,
            invariants: PrimaryMap::default(),
            live_ins: Vec::new(),
            assumptions: Vec::new(),
            proven: BTreeSet::new(),
            entry_ranges: EntryRanges::new(linear.context, assumed),
            translated: BTreeMap::new(),
            interned: HashMap::new(),
        }
    }

    fn intern(&mut self, name: String, ty: Scalar, source: Source) -> InvariantId {
        *self
            .interned
            .entry((source.clone(), ty))
            .or_insert_with(|| self.invariants.push(Invariant { name, ty, source }))
    }

    fn intern_operation(&mut self, name: String, ty: Scalar, op: Op, operands: Vec<InvariantId>) -> InvariantId {
        self.intern(name, ty, Source::Apply { op, operands, condition: Condition::TRUE })
    }

    fn add_live_in(&mut self, value: IrValue) -> Source {
        let known = self.live_ins.iter().position(|&known| known == value);
        self.live_ins.extend(known.is_none().then_some(value));
        Source::LiveIn(known.unwrap_or(self.live_ins.len() - 1))
    }

    /// Creates the invariant for the load or call `symbol`, which the guard executes only if `condition` holds.
    pub fn hoist(&mut self, symbol: SymbolId, condition: &Condition) -> LiftResult<InvariantId> {
        let (entry, condition) = (self.linear.symbols.get(symbol), self.translate_condition(condition)?);
        let source = match &entry.kind {
            SymbolKind::Loaded(address) => {
                Source::Load { address: self.translate_value(address, self.linear.symbols.pointer)?, condition }
            }
            SymbolKind::Apply(op, operands) => {
                Source::Apply { op: op.clone(), operands: self.translate_operands(operands)?, condition }
            }
            _ => return Err(Refusal::bug("only loads and calls are hoisted").into()),
        };
        let invariant = self.intern(get_symbol_name(self.linear, self.assumed, symbol), entry.ty, source);
        self.translated.insert(symbol, invariant);
        Ok(invariant)
    }

    fn translate_operands(&mut self, operands: &[(Scalar, AffineExpr)]) -> LiftResult<Vec<InvariantId>> {
        operands.iter().map(|(ty, expr)| self.translate_value(expr, *ty)).collect()
    }

    /// Returns the invariant for `symbol`, in the symbol's type.
    fn translate_symbol(&mut self, symbol: SymbolId) -> LiftResult<InvariantId> {
        if let Some(&invariant) = self.translated.get(&symbol) {
            return Ok(invariant);
        }
        let entry = self.linear.symbols.get(symbol);
        limits::INVARIANTS.check(self.invariants.len())?;
        let source = match &entry.kind {
            SymbolKind::Input(value) => self.add_live_in(*value),
            SymbolKind::Loaded(_) if let Some(&load) = self.assumed.refinements.available_loads.get(&symbol) => {
                self.add_live_in(load)
            }
            SymbolKind::Constant(bits) => Source::Constant(*bits),
            SymbolKind::Named(expr) => Source::Affine(self.translate_expr(expr)?),
            SymbolKind::Product(factors) if entry.variance.is_invariant() => self.translate_product(factors)?,
            SymbolKind::Apply(op, operands) if !matches!(op, Op::Call { .. }) => {
                let operands = self.translate_operands(operands)?;
                let divides = matches!(op, Op::Binary(binary, _) if binary.can_trap());
                let condition = if divides {
                    AffineExpr::parameter(self.widen(operands[1], symbol)?).at_least(1)
                } else {
                    Condition::TRUE
                };
                Source::Apply { op: op.clone(), operands, condition }
            }
            _ => {
                let reason = "a bound or a subscript is not known before the loop";
                return Err(LiftError::at_location(&self.locate_symbol(symbol), reason));
            }
        };
        let invariant = self.intern(get_symbol_name(self.linear, self.assumed, symbol), entry.ty, source);
        self.translated.insert(symbol, invariant);
        Ok(invariant)
    }

    fn translate_product(&mut self, factors: &[Atom]) -> LiftResult<Source> {
        let (last, others) = factors.split_last().expect("a product has factors");
        let parts = [self.linear.symbols.monomial(others.to_vec()), last.clone().into()];
        let mut operands = Vec::new();
        for part in &parts {
            let operand = self.translate_value(part, Scalar::INDEX)?;
            let is_narrow = as_symbol(part).is_some_and(|symbol| self.linear.symbols.get(symbol).ty.bits() <= 32);
            if !is_narrow {
                self.assume_magnitude(operand, part, FACTOR_LIMIT);
            }
            operands.push(operand);
        }
        Ok(Source::Apply { op: Op::binary(Binary::Mul), operands, condition: Condition::TRUE })
    }

    /// Assumes that the magnitude of `parameter`, whose value is `expr`, is at most `limit`.
    fn assume_magnitude(&mut self, parameter: InvariantId, expr: &AffineExpr, limit: i64) {
        for sign in [1, -1] {
            let bound = (AffineExpr::parameter(parameter) * sign).at_least(-limit);
            if self.entry_ranges.proves(&(expr.clone() * sign).at_least(-limit)) {
                self.proven.insert(bound.clone());
            }
            self.assumptions.push(Assumption::Condition(AssumptionKind::NoWrap, bound));
        }
    }

    /// Returns the location of the instruction that defines `symbol`, or an unknown location if there is none.
    fn locate_symbol(&self, symbol: SymbolId) -> SourceLocation {
        let value = match self.linear.symbols.get(symbol).kind {
            SymbolKind::Input(value) | SymbolKind::Data(value) => Some(value),
            _ => self.assumed.hoists.iter().find(|hoist| hoist.symbol == symbol).map(|hoist| hoist.value),
        };
        let instruction = value.filter(|&value| self.linear.code[value].block.is_some());
        instruction.map(|value| self.linear.function.get_location(value)).unwrap_or_default()
    }

    /// Extends `invariant` to the index type. An error points at the definition of `symbol`.
    fn widen(&mut self, invariant: InvariantId, symbol: SymbolId) -> LiftResult<InvariantId> {
        let Invariant { name, ty, .. } = self.invariants[invariant].clone();
        match ty {
            Scalar::INDEX => Ok(invariant),
            Scalar::Pointer(_) => {
                let address = self.intern_operation(name, ty.as_integer(), Op::Cast(Cast::PtrToInt), vec![invariant]);
                self.widen(address, symbol)
            }
            Scalar::Int(..64) => Ok(self.intern_operation(name, Scalar::INDEX, Op::Cast(Cast::SExt), vec![invariant])),
            _ => {
                Err(LiftError::at_location(&self.locate_symbol(symbol), "a bound or a subscript has more than 64 bits"))
            }
        }
    }

    /// Returns the invariant for `symbol`, extended to the index type.
    fn translate_parameter(&mut self, symbol: SymbolId) -> LiftResult<InvariantId> {
        let invariant = self.translate_symbol(symbol)?;
        self.widen(invariant, symbol)
    }

    /// Returns the invariant for `expr`, truncated or extended to `ty`.
    pub fn translate_value(&mut self, expr: &AffineExpr, ty: Scalar) -> LiftResult<InvariantId> {
        let symbols = self.linear.symbols;
        if let Some(symbol) = as_symbol(expr).filter(|&symbol| symbols.get(symbol).ty == ty) {
            return self.translate_symbol(symbol);
        }
        if let Some(constant) = expr.as_constant().filter(|_| !ty.is_pointer()) {
            return Ok(self.intern(String::new(), ty, Source::Constant(ty.wrap(constant.into()))));
        }
        if let Some((base, offset)) = symbols.split_base(expr).filter(|_| ty.is_pointer()) {
            let operands = vec![self.translate_symbol(base)?, self.translate_value(&offset, Scalar::INDEX)?];
            return Ok(self.intern_operation(String::new(), ty, Op::Offset, operands));
        }
        // A comparison or a division within `expr` must not receive a wrapped value.
        for symbol in
            expr.symbols().into_iter().filter(|&symbol| !expr.is_affine() && symbols.get(symbol).ty == Scalar::INDEX)
        {
            let parameter = self.translate_parameter(symbol)?;
            self.assume_magnitude(parameter, &AffineExpr::parameter(symbol), PARAMETER_LIMIT);
        }
        let index = self.translate_expr(expr)?;
        let wide =
            as_symbol(&index).unwrap_or_else(|| self.intern(String::new(), Scalar::INDEX, Source::Affine(index)));
        Ok(match ty {
            Scalar::INDEX => wide,
            Scalar::Pointer(_) => self.intern_operation(String::new(), ty, Op::Cast(Cast::IntToPtr), vec![wide]),
            _ => self.intern_operation(
                String::new(),
                ty,
                Op::Cast(if ty.bits() < 64 { Cast::Trunc } else { Cast::SExt }),
                vec![wide],
            ),
        })
    }

    fn build_renaming<F: SymbolicExpr>(&mut self, expr: &F) -> LiftResult<impl Fn(&Atom) -> AffineExpr + use<F>> {
        let parameters: BTreeMap<_, _> = expr
            .symbols()
            .into_iter()
            .map(|symbol| Ok((symbol, self.translate_parameter(symbol)?)))
            .collect::<LiftResult<_>>()?;
        Ok(move |atom: &Atom| {
            if let Atom::Parameter(symbol) = atom {
                AffineExpr::parameter(parameters[symbol])
            } else {
                atom.clone().into()
            }
        })
    }

    pub fn translate_expr(&mut self, expr: &AffineExpr) -> LiftResult<AffineExpr> {
        Ok(expr.rewrite(&self.build_renaming(expr)?))
    }

    pub fn translate_condition(&mut self, condition: &Condition) -> LiftResult<Condition> {
        Ok(condition.rewrite(&self.build_renaming(condition)?))
    }

    /// Translates the stride `expr` to a constant or a multiple of one parameter.
    pub fn translate_stride(&mut self, expr: &AffineExpr) -> LiftResult<AffineExpr> {
        let divisor = gcd(coefficient_gcd(expr), expr.constant());
        match expr.as_constant() {
            Some(_) => Ok(expr.clone()),
            None => {
                Ok(AffineExpr::parameter(self.translate_value(&expr.clone().floor(divisor), Scalar::INDEX)?) * divisor)
            }
        }
    }

    pub fn translate_body(&mut self, body: &Body) -> LiftResult<Body> {
        let mut body = body.rewrite(&self.build_renaming(body)?);
        for value in body.values.values_mut() {
            if let Node::Invariant(symbol) = &mut value.node {
                *symbol = self.translate_symbol(*symbol)?;
            }
        }
        Ok(body)
    }

    pub fn translate_access(&mut self, access: &Access) -> LiftResult<Access> {
        Ok(access.rewrite(&self.build_renaming(access)?))
    }

    pub fn translate_write_check(&mut self, check: &WriteCheck) -> LiftResult<WriteCheck> {
        Ok(WriteCheck {
            domain: self.translate_condition(&check.domain)?,
            write: self.translate_access(&check.write)?,
            ..check.clone()
        })
    }

    /// Creates the invariants that locate an array. The id of a pointer table is copied from `storage` unchanged.
    pub fn translate_storage(&mut self, storage: &ObjectStorage) -> LiftResult<Storage> {
        let pointer = self.linear.symbols.pointer;
        let mut translate_strides = |strides: &[AffineExpr]| {
            strides.iter().map(|stride| self.translate_stride(stride)).collect::<LiftResult<Vec<_>>>()
        };
        Ok(match storage {
            ObjectStorage::Strided { base, strides } => {
                Storage::Strided { strides: translate_strides(strides)?, base: self.translate_value(base, pointer)? }
            }
            ObjectStorage::PointerTable { table, offset, strides } => Storage::PointerTable {
                table: *table,
                strides: translate_strides(strides)?,
                offset: self.translate_expr(offset)?,
            },
            ObjectStorage::Temporary { rank } => Storage::Temporary { rank: *rank },
            ObjectStorage::LiveOut(address) => Storage::Strided {
                base: self.intern(String::new(), pointer, Source::LiveOut(*address)),
                strides: Vec::new(),
            },
            ObjectStorage::Rotating { .. } => return Err(Refusal::bug("swapped pointers were not unrolled").into()),
        })
    }

    pub fn translate_assumption(&mut self, assumption: &Assumption) -> LiftResult<Assumption> {
        Ok(match assumption {
            Assumption::Condition(kind, condition) => {
                let renamed = self.translate_condition(condition)?;
                if self.entry_ranges.proves(condition) {
                    self.proven.insert(renamed.clone());
                }
                Assumption::Condition(*kind, renamed)
            }
            Assumption::NonNegative { kind, depth, domain, products, constant } => {
                let products = products
                    .iter()
                    .map(|(factor, index)| Ok((self.translate_parameter(*factor)?, self.translate_expr(index)?)))
                    .collect::<LiftResult<_>>()?;
                Assumption::NonNegative {
                    kind: *kind,
                    depth: *depth,
                    domain: self.translate_condition(domain)?,
                    products,
                    constant: self.translate_expr(constant)?,
                }
            }
            Assumption::Scan { kind, position, depth, domain, body } => Assumption::Scan {
                kind: *kind,
                position: position.clone(),
                depth: *depth,
                domain: self.translate_condition(domain)?,
                body: self.translate_body(body)?,
            },
            Assumption::Unmodified(check) => Assumption::Unmodified(self.translate_write_check(check)?),
            Assumption::Distinct(_) | Assumption::Disjoint(..) => assumption.clone(),
        })
    }
}

impl SymbolicExpr for Access {
    fn visit_leaves(&self, visitor: &mut dyn FnMut(&Atom)) {
        self.visit_atoms(visitor);
    }
}

/// Visits the atoms of indices, conditions and subscripts, but not `Node::Invariant` operands.
impl SymbolicExpr for Body {
    fn visit_leaves(&self, visitor: &mut dyn FnMut(&Atom)) {
        self.visit_atoms(visitor);
    }
}
