//! Prints a scop.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::names::Names;
use crate::base::text::{format_constant, format_location_suffix, format_operation, quote_string};
use crate::scop::{
    Access, AffineExpr, Assumption, Body, Condition, Invariant, MemoryRef, Node, Scop, Source, Statement, StatementId,
    Storage, Subscript,
};

impl Display for Scop {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut names = Names::default();
        writeln!(f, "scop {} {{", quote_string(&self.name))?;
        for (id, invariant) in self.invariants.iter() {
            writeln!(
                f,
                "  invariant {id}{}: {} = {}",
                format_name_suffix(&invariant.name),
                invariant.ty,
                names.format_source(invariant)
            )?;
            names.invariants.push(&invariant.name);
        }
        for (id, array) in self.arrays.iter() {
            writeln!(
                f,
                "  array {id}{}: {} = {}",
                format_name_suffix(&array.name),
                array.element,
                names.format_storage(&array.storage)
            )?;
            names.arrays.push(&array.name);
        }
        for (id, loop_info) in self.loops.iter() {
            let source = loop_info.count_source.map(|source| format!(" count {source}")).unwrap_or_default();
            let max = loop_info.max_trip_count.map(|max| format!(" max {max}")).unwrap_or_default();
            writeln!(
                f,
                "  loop {id}{}{}{source}{max}",
                format_name_suffix(&loop_info.name),
                format_location_suffix(&loop_info.location)
            )?;
        }
        for assumption in &self.assumptions {
            names.write_assumption(f, assumption, self.is_proven(assumption))?;
        }
        for (id, statement) in self.statements.iter() {
            names.set_iterators(
                statement.loops.iter().map(|&id| self.loops.get(id).map_or("", |loop_info| &loop_info.name)),
            );
            names.write_statement(f, id, statement)?;
        }
        writeln!(f, "}}")
    }
}

fn format_name_suffix(name: &str) -> String {
    if name.is_empty() { String::new() } else { format!(" {}", quote_string(name)) }
}

impl Names {
    fn format_source(&self, invariant: &Invariant) -> String {
        let format_predicate = |condition: &Condition| {
            if condition.is_true() { String::new() } else { format!(" when {}", self.format_condition(condition)) }
        };
        match &invariant.source {
            Source::LiveIn(index) => format!("live-in {index}"),
            Source::LiveOut(index) => format!("live-out {index}"),
            Source::Constant(bits) => format_constant(invariant.ty, *bits),
            Source::Affine(expr) => format!("index {}", self.format_expr(expr)),
            Source::Apply { op, operands, condition } => {
                format_operation(op, operands.iter().map(|&operand| self.format_invariant(operand)))
                    + &format_predicate(condition)
            }
            Source::Load { address, condition } => {
                format!("load {}{}", self.format_invariant(*address), format_predicate(condition))
            }
        }
    }

    fn format_storage(&self, storage: &Storage) -> String {
        let format_strides = |strides: &[AffineExpr]| strides.iter().map(|stride| self.format_expr(stride)).join(", ");
        match storage {
            Storage::Strided { base, strides } => {
                format!("base {} strides ({})", self.format_invariant(*base), format_strides(strides))
            }
            Storage::PointerTable { table, offset, strides } => {
                format!("rows {table} offset {} strides ({})", self.format_expr(offset), format_strides(strides))
            }
            Storage::Temporary { rank } => format!("temporary rank {rank}"),
        }
    }

    fn write_assumption(&self, f: &mut Formatter<'_>, assumption: &Assumption, is_proven: bool) -> fmt::Result {
        let format_domain = |depth: usize, domain: &Condition| {
            format!(
                "for ({}) where {}",
                (0..depth).map(|depth| self.format_iterator(depth)).format(", "),
                self.format_condition(domain)
            )
        };
        match assumption {
            Assumption::Condition(kind, condition) => {
                writeln!(
                    f,
                    "  assume {kind}: {}{}",
                    self.format_condition(condition),
                    if is_proven { " proven" } else { "" }
                )
            }
            Assumption::NonNegative { kind, depth, domain, products, constant } => {
                let products = products
                    .iter()
                    .map(|(factor, expr)| format!("{}*({})", self.format_invariant(*factor), self.format_expr(expr)));
                let sum = products.chain([format!("({})", self.format_expr(constant))]).join(" + ");
                writeln!(f, "  assume {kind} {}: {sum} >= 0", format_domain(*depth, domain))
            }
            Assumption::Scan { kind, depth, domain, body, .. } => {
                writeln!(f, "  assume {kind} {} {{", format_domain(*depth, domain))?;
                self.write_body(f, body)?;
                writeln!(f, "  }}")
            }
            Assumption::Distinct(array) => writeln!(f, "  assume distinct {}", self.format_array(*array)),
            Assumption::Unmodified(check) => {
                let protected = check.protected.iter().map(|&memory| self.format_memory_ref(memory)).join(", ");
                let (write, points) = (self.format_element(&check.write), format_domain(check.depth, &check.domain));
                let before =
                    check.before.map(|load| format!(" before {}", self.format_invariant(load))).unwrap_or_default();
                writeln!(f, "  assume unmodified{before}: {protected} by {write} {points}")
            }
            Assumption::Disjoint(left, right) => {
                writeln!(f, "  assume disjoint {}, {}", self.format_memory_ref(*left), self.format_memory_ref(*right))
            }
        }
    }

    fn format_memory_ref(&self, memory: MemoryRef) -> String {
        match memory {
            MemoryRef::Array(array) => self.format_array(array),
            MemoryRef::HoistedLoad(invariant) => format!("&{}", self.format_invariant(invariant)),
        }
    }

    fn write_statement(&self, f: &mut Formatter<'_>, id: StatementId, statement: &Statement) -> fmt::Result {
        let ordered = if statement.is_errno_ordered { " ordered" } else { "" };
        writeln!(
            f,
            "  statement {id} in ({}){}{ordered} {{",
            statement.loops.iter().format(", "),
            format_location_suffix(&statement.location)
        )?;
        writeln!(f, "    domain {}", self.format_condition(&statement.domain))?;
        self.write_body(f, &statement.body)?;
        for store in &statement.stores {
            writeln!(
                f,
                "    write {} = {}{}",
                self.format_element(&store.access),
                store.value,
                format_qualifiers(&store.access)
            )?;
        }
        writeln!(f, "  }}")
    }

    fn write_body(&self, f: &mut Formatter<'_>, body: &Body) -> fmt::Result {
        for (id, value) in body.values.iter() {
            let node = match &value.node {
                Node::Constant(bits) => format_constant(value.ty, *bits),
                Node::Invariant(invariant) => format!("invariant {}", self.format_invariant(*invariant)),
                Node::Affine(expr) => format!("index {}", self.format_expr(expr)),
                Node::Condition(condition) => format!("test {}", self.format_condition(condition)),
                Node::Read(access) => format!("read {}{}", self.format_element(access), format_qualifiers(access)),
                Node::Apply(op, operands) => format_operation(op, operands),
            };
            writeln!(f, "    {id}: {} = {node}", value.ty)?;
        }
        Ok(())
    }

    fn format_element(&self, access: &Access) -> String {
        let subscripts = access.subscripts.iter().map(|subscript| match subscript {
            Subscript::Affine(expr) => format!("[{}]", self.format_expr(expr)),
            Subscript::Data(value) => format!("[{value}]"),
        });
        format!("{}{}", self.format_array(access.array), subscripts.format(""))
    }
}

fn format_qualifiers(access: &Access) -> String {
    let predicate = access.predicate.map(|predicate| format!(" if {predicate}"));
    predicate.into_iter().chain(access.instruction.map(|instruction| format!(" by {instruction}"))).collect()
}
