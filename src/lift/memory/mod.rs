//! Groups the region's memory accesses into arrays, and computes the subscripts of each access.

pub mod addresses;
pub mod alias;
pub mod delinearize;
pub mod invariant_loads;
pub mod local_arrays;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::lift::LiftResult;
use crate::lift::assumptions::refinement::Refinements;
use crate::lift::assumptions::state::Assumptions;
use crate::lift::control::linear_region::{LinearRegion, MemoryAccess};
use crate::lift::memory::addresses::{get_symbol_name, infer_bulk_shape};
use crate::lift::memory::delinearize::{AccessPattern, ArrayLayout, Delinearizer};
use crate::lift::memory::invariant_loads::select_hoisted_loads;
use crate::lift::scev::symbols::{SymbolId, SymbolKind, SymbolTable, SymbolicExpr, add, as_symbol};

use crate::base::{PrimaryMap, Scalar};
use crate::llvm::{IrValue, ValueKind};
use crate::scop::{AffineExpr, ArrayId, AssumptionKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ElementRef {
    pub array: ArrayId,
    /// A non-affine subscript depends on data.
    pub subscripts: Vec<AffineExpr>,
}

pub struct MemoryObject {
    pub name: String,
    pub element: Scalar,
    pub storage: ObjectStorage,
    /// Objects with equal field groups are fields of one array of structs, and do not overlap.
    pub field_group: Option<usize>,
    /// Indices into the region's list of [`MemoryAccess`]es.
    pub accesses: BTreeSet<usize>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum ObjectStorage {
    Strided {
        base: AffineExpr,
        strides: Vec<AffineExpr>,
    },
    PointerTable {
        table: ArrayId,
        offset: AffineExpr,
        strides: Vec<AffineExpr>,
    },
    Temporary {
        rank: usize,
    },
    LiveOut(usize),
    /// Rotates through `arrays`, one per iteration of the loop at `depth`. The subscripts of an access are the
    /// concatenation of those for each array.
    Rotating {
        depth: usize,
        arrays: Vec<ArrayId>,
    },
}

/// An instruction, the index of its address operand, and a vector lane.
pub type AccessKey = (IrValue, usize, usize);

#[derive(Default)]
pub struct MemoryModel {
    pub objects: PrimaryMap<ArrayId, MemoryObject>,
    /// The element of each access. An access whose address cannot be analyzed has no entry.
    pub elements: BTreeMap<AccessKey, ElementRef>,
    /// For each fill and copy: the element type, and the trip count of each loop that replaces it.
    pub bulk_shapes: BTreeMap<IrValue, (Scalar, Vec<AffineExpr>)>,
    /// The loads that are hoisted into the guard.
    pub hoisted: BTreeMap<IrValue, SymbolId>,
    field_group_count: usize,
}

/// The origin of a base pointer: a loop-invariant symbol, or an entry of a pointer table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Root {
    Pointer(SymbolId),
    PointerTable(ArrayId),
}

/// One lane of one memory access, in one rotation phase of its pointer.
#[derive(Clone)]
struct LaneAccess {
    access_index: usize,
    lane: usize,
    phase: usize,
    base: SymbolId,
    element: Scalar,
    pattern: AccessPattern,
    /// The subscripts of the pointer table entry from which `base` is loaded.
    table_subscripts: Vec<AffineExpr>,
}

/// What delinearization has found about symbolic strides. It becomes refinements for the next attempt.
#[derive(Default)]
struct StrideFacts {
    /// The strides that probably equal the element size, each with the value that makes it so.
    unit_strides: Vec<(SymbolId, i64)>,
    /// The symbols that some access uses as an outer stride, which are therefore not unit strides.
    outer_strides: BTreeSet<SymbolId>,
    /// The strides that are measured in bytes, each with its element size.
    byte_strides: Vec<(AffineExpr, i64)>,
}

impl MemoryObject {
    fn new(name: String, element: Scalar, storage: ObjectStorage) -> Self {
        Self { name, element, storage, field_group: None, accesses: BTreeSet::new() }
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.storage, ObjectStorage::Strided { .. } | ObjectStorage::PointerTable { .. })
    }
}

impl MemoryModel {
    /// Adds to `assumptions` the refinements of loads and strides, and the obligations of fills and copies.
    pub fn new(linear: &LinearRegion, assumptions: &mut Assumptions) -> LiftResult<Self> {
        let mut memory = Self { hoisted: select_hoisted_loads(linear, assumptions), ..Self::default() };
        let sizes = linear.list_size_symbols();
        let mut members = Vec::new();
        for access_index in 0..linear.accesses.len() {
            if !memory.hoisted.contains_key(&linear.accesses[access_index].instruction) {
                members.extend(memory.split_access(linear, assumptions, &sizes, access_index).into_iter().flatten());
            }
        }
        let mut strides = StrideFacts::default();
        let result = memory.assign_elements(linear, assumptions, &sizes, members, &mut strides);
        strides.add_refinements(linear.symbols, assumptions.refinements);
        result.map(|()| memory)
    }

    /// Assigns an array element to each of `members`. A pointer table is resolved one pass before the arrays to which
    /// it points.
    fn assign_elements(
        &mut self,
        linear: &LinearRegion,
        assumptions: &Assumptions,
        sizes: &BTreeSet<SymbolId>,
        mut members: Vec<LaneAccess>,
        strides: &mut StrideFacts,
    ) -> LiftResult<()> {
        let mut result = Ok(());
        loop {
            let mut phases = BTreeMap::new();
            let rooted = members.extract_if(.., |member| self.find_root(linear, member).is_some());
            let rooted = rooted.filter_map(|member| {
                self.find_root(linear, &member)
                    .map(|(root, table_subscripts)| (root, LaneAccess { table_subscripts, ..member }))
            });
            let rooted = rooted.sorted_by_key(|member| member.0);
            if rooted.len() == 0 || result.is_err() {
                return result;
            }
            for (root, group) in &rooted.chunk_by(|member| member.0) {
                // After an error, the other arrays may still yield refinements.
                let element_refs = self.assign_group_elements(
                    linear,
                    assumptions,
                    sizes,
                    root,
                    group.map(|(_, member)| member).collect(),
                    strides,
                );
                for (member, element_ref) in element_refs.map_err(|error| result = Err(error)).unwrap_or_default() {
                    phases
                        .entry((member.access_index, member.lane))
                        .or_insert_with(BTreeMap::new)
                        .insert(member.phase, element_ref);
                }
            }
            for ((access_index, lane), element_refs) in phases.into_iter().filter(|_| result.is_ok()) {
                self.record_element(linear, access_index, lane, element_refs.into_values().collect());
            }
        }
    }

    pub fn add_temporary(&mut self, name: String, element: Scalar, rank: usize) -> ArrayId {
        self.objects.push(MemoryObject::new(name, element, ObjectStorage::Temporary { rank }))
    }

    pub fn add_live_out(&mut self, name: String, element: Scalar, index: usize) -> ArrayId {
        self.objects.push(MemoryObject::new(name, element, ObjectStorage::LiveOut(index)))
    }

    /// Returns the arrays through which `object` rotates, or else `object` itself.
    pub fn list_arrays(&self, object: ArrayId) -> Vec<ArrayId> {
        if let ObjectStorage::Rotating { arrays, .. } = &self.objects[object].storage {
            arrays.clone()
        } else {
            vec![object]
        }
    }

    /// Returns `array`, followed by the pointer tables through which it is accessed, innermost first.
    pub fn list_with_pointer_tables(&self, array: ArrayId) -> impl Iterator<Item = ArrayId> {
        std::iter::successors(Some(array), |&array| match self.objects[array].storage {
            ObjectStorage::PointerTable { table, .. } => Some(table),
            _ => None,
        })
    }

    pub fn rank(&self, array: ArrayId) -> usize {
        match &self.objects[array].storage {
            ObjectStorage::Strided { strides, .. } => strides.len(),
            ObjectStorage::PointerTable { table, strides, .. } => self.rank(*table) + strides.len(),
            ObjectStorage::Temporary { rank } => *rank,
            ObjectStorage::LiveOut(_) => 0,
            ObjectStorage::Rotating { arrays, .. } => arrays.iter().map(|&array| self.rank(array)).sum(),
        }
    }

    pub fn is_written(&self, linear: &LinearRegion, object: ArrayId) -> bool {
        let writes = |array: ArrayId| {
            self.objects[array].accesses.iter().any(|&access_index| linear.accesses[access_index].is_write)
        };
        self.list_arrays(object).into_iter().any(writes)
    }

    /// Splits the access at `access_index` by lane and rotation phase. Returns `None` if its address cannot be
    /// analyzed.
    fn split_access(
        &mut self,
        linear: &LinearRegion,
        assumptions: &mut Assumptions,
        sizes: &BTreeSet<SymbolId>,
        access_index: usize,
    ) -> Option<Vec<LaneAccess>> {
        let access = &linear.accesses[access_index];
        let mut backedge_taken_counts: Vec<_> = linear.cfg.points[access.point]
            .loops
            .iter()
            .map(|&loop_id| linear.cfg.get_backedge_taken_count(loop_id).clone())
            .collect();
        let (ty, mut address) = (linear.get_accessed_type(access), access.address.clone());
        let element = match ty.element() {
            Some(element) => element,
            None => {
                let (element, lengths) = self
                    .bulk_shapes
                    .entry(access.instruction)
                    .or_insert_with(|| infer_bulk_shape(linear, assumptions, sizes, access))
                    .clone();
                let step = |position: AffineExpr, length: &AffineExpr| {
                    backedge_taken_counts.push(length.clone() - 1);
                    add(
                        &linear.symbols.multiply(&position, length)?,
                        &AffineExpr::iterator(backedge_taken_counts.len() - 1),
                    )
                };
                address = add(&address, &(lengths.iter().try_fold(AffineExpr::default(), step)? * element.bytes()))?;
                element
            }
        };
        let (mut members, bases) = (Vec::new(), linear.list_bases(&address)?);
        let phase_count = linear.find_rotation(&address).map_or(1, |(_, phases)| phases.len());
        for ((phase, (base, offset)), lane) in
            bases.into_iter().cycle().take(phase_count).enumerate().cartesian_product(0..ty.lanes())
        {
            let pattern = AccessPattern {
                offset: offset + lane as i64 * element.bytes(),
                bytes: element.bytes(),
                backedge_taken_counts: backedge_taken_counts.clone(),
            };
            members.push(LaneAccess {
                access_index,
                lane,
                phase,
                base,
                element,
                pattern,
                table_subscripts: Vec::new(),
            });
        }
        Some(members)
    }

    /// Returns the root of `member` and the subscripts of its pointer table entry. Returns `None` if the table is not
    /// resolved yet, or if the base pointer is loaded from no read-only table.
    fn find_root(&self, linear: &LinearRegion, member: &LaneAccess) -> Option<(Root, Vec<AffineExpr>)> {
        let SymbolKind::Data(load) = linear.symbols.get(member.base).kind else {
            return Some((Root::Pointer(member.base), Vec::new()));
        };
        let (element_ref, defining_point) =
            (&self.find_loaded_element(linear, load)?, linear.get_defining_point(load)?);
        let point = linear.accesses[member.access_index].point;
        let tables = self.list_arrays(element_ref.array);
        let start: usize = tables.iter().take(member.phase).map(|&table| self.rank(table)).sum();
        let table = *tables.get(member.phase)?;
        let is_table = self.objects[table].element.is_pointer();
        let is_unconditional = linear.cfg.encloses(defining_point, point)
            && linear.cfg.dominates(defining_point, point)
            && !linear.cfg.is_predicated(defining_point);
        let is_read_only = !self.is_written(linear, element_ref.array)
            && element_ref.subscripts.iter().all(|subscript| linear.symbols.is_affine(subscript));
        (is_table && is_unconditional && is_read_only)
            .then(|| (Root::PointerTable(table), element_ref.subscripts[start..][..self.rank(table)].to_vec()))
    }

    /// Returns the element that the load `value` reads, or whose value the PHI `value` holds.
    fn find_loaded_element(&self, linear: &LinearRegion, value: IrValue) -> Option<ElementRef> {
        if linear.code[value].kind == ValueKind::Load {
            return self.elements.get(&(value, 0, 0)).cloned();
        }
        let (load, depth) = linear.find_previous_iteration_load(value)?;
        let element_ref =
            self.elements.get(&(load, 0, 0)).filter(|element_ref| self.list_arrays(element_ref.array).len() == 1)?;
        let earlier = element_ref
            .subscripts
            .iter()
            .map(|index| linear.symbols.substitute_iterator(index, depth, &(AffineExpr::iterator(depth) - 1)));
        Some(ElementRef { array: element_ref.array, subscripts: earlier.collect::<Option<_>>()? })
    }

    /// Delinearizes the accesses in `group`, which share `root`. Elements of different sizes that are not fields of one
    /// struct become separate arrays, which the guard checks for overlap.
    fn assign_group_elements(
        &mut self,
        linear: &LinearRegion,
        assumptions: &Assumptions,
        sizes: &BTreeSet<SymbolId>,
        root: Root,
        group: Vec<LaneAccess>,
        strides: &mut StrideFacts,
    ) -> LiftResult<Vec<(LaneAccess, ElementRef)>> {
        let delinearizer = Delinearizer { symbols: linear.symbols, multipliers: &linear.values.multipliers, sizes };
        let get_access = |member: &LaneAccess| &linear.accesses[member.access_index];
        let refuse = |member: &LaneAccess| {
            linear.refuse(
                get_access(member).instruction,
                "the same memory is accessed with different element sizes, or with overlapping elements",
            )
        };
        let write_member = group.iter().find(|member| get_access(member).is_write);
        let patterns: Vec<_> = group.iter().map(|member| member.pattern.clone()).collect();
        let layout =
            delinearizer.delinearize(&patterns, write_member.is_some() && matches!(root, Root::PointerTable(_)));
        let layout =
            layout.ok_or_else(|| linear.refuse(get_access(&group[0]).instruction, "a subscript is too complex"))?;
        strides.add_layout(&layout, &patterns);
        if let Some(flat_index) = write_member.and_then(|_| delinearizer.find_overrun(&layout, &patterns)) {
            let reason = "an array is used both as a matrix and as a flat array";
            return Err(linear.refuse(get_access(&group[flat_index]).instruction, reason));
        }
        let has_mixed_fields = matches!(root, Root::PointerTable(_)) && !layout.fields.iter().all_equal();
        let Some(write_member) = write_member.filter(|_| has_mixed_fields || fields_overlap(&layout, &patterns)) else {
            return Ok(self.create_field_arrays(linear, assumptions, root, group, &layout));
        };
        let straddles = |[first, second]: [&AccessPattern; 2]| {
            let distance = (second.offset.clone() - first.offset.clone()).as_constant();
            first.bytes != second.bytes
                && distance.is_some_and(|distance| -second.bytes < distance && distance < first.bytes)
        };
        if patterns.iter().map(|pattern| pattern.bytes).all_equal()
            || patterns.iter().array_combinations().any(straddles)
        {
            return Err(refuse(write_member));
        }
        let by_size =
            group.into_iter().sorted_by_key(|member| member.pattern.bytes).chunk_by(|member| member.pattern.bytes);
        by_size
            .into_iter()
            .map(|(_, members)| {
                self.assign_group_elements(linear, assumptions, sizes, root, members.collect(), strides)
            })
            .flatten_ok()
            .collect()
    }

    /// Creates one array for each field of `layout`, and returns the element of each member of `group`.
    fn create_field_arrays(
        &mut self,
        linear: &LinearRegion,
        assumptions: &Assumptions,
        root: Root,
        group: Vec<LaneAccess>,
        layout: &ArrayLayout,
    ) -> Vec<(LaneAccess, ElementRef)> {
        self.field_group_count += 1;
        let is_scalar = layout.dimensions.len() == 1
            && matches!(root, Root::Pointer(_))
            && layout.dimensions[0].subscripts.iter().all(|subscript| *subscript == AffineExpr::default());
        let dimensions = if is_scalar { &[] } else { layout.dimensions.as_slice() };
        let strides: Vec<_> = dimensions.iter().map(|dimension| dimension.stride.clone()).collect();
        let mut fields = BTreeMap::new();
        let element_refs = group.into_iter().zip(&layout.fields).enumerate().map(|(member_index, (member, &field))| {
            let array = *fields.entry((field, member.pattern.bytes)).or_insert_with(|| {
                let (offset, strides) = (layout.shift.clone() + field, strides.clone());
                let (name, storage) = match root {
                    Root::Pointer(base) => (
                        get_symbol_name(linear, assumptions, base),
                        ObjectStorage::Strided { base: offset + AffineExpr::parameter(base), strides },
                    ),
                    Root::PointerTable(table) => {
                        (self.objects[table].name.clone(), ObjectStorage::PointerTable { table, offset, strides })
                    }
                };
                self.objects.push(MemoryObject {
                    field_group: Some(self.field_group_count),
                    ..MemoryObject::new(name, member.element, storage)
                })
            });
            let object = &mut self.objects[array];
            object.accesses.insert(member.access_index);
            // Copies often move other types as integers, so a non-integer type takes precedence.
            if matches!(object.element, Scalar::Int(_)) {
                object.element = member.element;
            }
            let inner_subscripts = dimensions.iter().map(|dimension| dimension.subscripts[member_index].clone());
            let subscripts = member.table_subscripts.iter().cloned().chain(inner_subscripts).collect();
            (member, ElementRef { array, subscripts })
        });
        element_refs.collect()
    }

    /// Records the element of one lane of an access, given its element in each rotation phase.
    fn record_element(&mut self, linear: &LinearRegion, access_index: usize, lane: usize, mut phases: Vec<ElementRef>) {
        let MemoryAccess { instruction, operand, address, .. } = &linear.accesses[access_index];
        let element_ref = match linear.find_rotation(address) {
            None => phases.remove(0),
            Some((_, expected)) if expected.len() != phases.len() => return,
            Some((depth, _)) => {
                let arrays: Vec<_> = phases.iter().map(|element_ref| element_ref.array).collect();
                let (element, storage) = (self.objects[arrays[0]].element, ObjectStorage::Rotating { depth, arrays });
                let known = self.objects.iter().find(|(_, object)| object.storage == storage).map(|(array, _)| array);
                let object = MemoryObject::new(String::new(), element, storage);
                let array = known.unwrap_or_else(|| self.objects.push(object));
                ElementRef {
                    array,
                    subscripts: phases.into_iter().flat_map(|element_ref| element_ref.subscripts).collect(),
                }
            }
        };
        self.elements.insert((*instruction, *operand, lane), element_ref);
    }
}

fn fields_overlap(layout: &ArrayLayout, patterns: &[AccessPattern]) -> bool {
    let unit = layout.dimensions.last().map_or(1, |last| last.stride.constant());
    let fields: BTreeSet<_> =
        layout.fields.iter().zip(patterns).map(|(&start, pattern)| (start, pattern.bytes)).collect();
    let starts = fields.iter().map(|field| field.0).skip(1).chain(fields.first().map(|first| first.0 + unit));
    fields.iter().zip(starts).any(|(&(start, bytes), next)| start + bytes > next)
}

impl StrideFacts {
    fn add_layout(&mut self, layout: &ArrayLayout, patterns: &[AccessPattern]) {
        self.unit_strides.extend(layout.unit_stride);
        let bytes = patterns.iter().map(|pattern| pattern.bytes).max().unwrap_or(1);
        for stride in layout.dimensions.iter().map(|dimension| &dimension.stride) {
            self.outer_strides.extend(
                stride.symbols().into_iter().filter(|&symbol| layout.unit_stride.is_none_or(|unit| unit.0 != symbol)),
            );
            self.byte_strides.extend((bytes > 1 && as_symbol(stride).is_some()).then(|| (stride.clone(), bytes)));
        }
    }

    fn add_refinements(self, symbols: &SymbolTable, refinements: &mut Refinements) {
        for (symbol, value) in self.unit_strides.into_iter().filter(|unit| !self.outer_strides.contains(&unit.0)) {
            refinements.define(symbol, value.into(), AssumptionKind::UnitStride);
        }
        for (stride, bytes) in self.byte_strides {
            refinements.define_multiple(symbols, &stride, bytes);
        }
    }
}
