//! Sets and relations of integer tuples.

use std::ffi::{CStr, CString, c_int};

use super::object::{Argument, Context, Val};

use crate::base::refusal::Result;

/// isl's `isl_dim_type`. The dimensions of a set are `Out`, and those of an affine function's domain are `In`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dim {
    Param = 1,
    In = 2,
    Out = 3,
    Div = 4,
}

impl Argument for Dim {
    type Raw = c_int;
    fn into_raw(self) -> c_int {
        self as c_int
    }
}

object!(pub Space, "isl_space");
object!(pub BasicSet, "isl_basic_set");
object!(pub Set, "isl_set");
object!(pub Map, "isl_map");
object!(pub UnionSet, "isl_union_set");
object!(pub UnionMap, "isl_union_map");
object!(pub Constraint, "isl_constraint");
object!(Matrix, "isl_mat");
object!(Point, "isl_point");
printable!(Set, "isl_set");
printable!(Map, "isl_map");
printable!(UnionMap, "isl_union_map");

/// Returns the empty string, which isl rejects, if `text` contains a NUL.
fn to_c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

methods! { Space, "isl_space";
    take add_dims(dim: Dim, count: usize) -> Space;
    take set_from_params() -> Space;
    keep dim(dim: Dim) -> Result<usize>;
}

impl Space {
    /// Returns the parameter space with the parameters `names`.
    pub fn with_parameters(names: &[String]) -> Self {
        let space = call!("isl_space_params_alloc", (Context, Context), (names.len(), usize) -> Space);
        names.iter().enumerate().fold(space, |space, (index, name)| {
            let name = to_c_string(name);
            call!("isl_space_set_dim_name", (space, Space), (Dim::Param, Dim), (index, usize), (&name, &CStr) -> Space)
        })
    }
}

methods! { Constraint, "isl_constraint";
    keep is_equality() -> Result<bool>;
    keep is_div_constraint() -> Result<bool>;
}

impl BasicSet {
    /// Builds a set from constraint matrices. Each row holds the coefficients of the dimensions, those of the
    /// parameters, and a constant. The sum of its terms is zero in `equalities`, and non-negative in `inequalities`.
    pub fn from_rows(space: Space, equalities: &[Vec<i64>], inequalities: &[Vec<i64>]) -> Self {
        // A failed space has no dimension count, so the length of the rows takes precedence.
        let count_columns = || [Dim::Out, Dim::Param].map(|dim| space.dim(dim).unwrap_or(0)).iter().sum::<usize>() + 1;
        let column_count = equalities.iter().chain(inequalities).next().map_or_else(count_columns, Vec::len);
        let build_matrix = |rows: &[Vec<i64>]| {
            let mut matrix =
                call!("isl_mat_alloc", (Context, Context), (rows.len(), usize), (column_count, usize) -> Matrix);
            for (row, coefficients) in rows.iter().enumerate() {
                assert_eq!(coefficients.len(), column_count);
                for (column, &coefficient) in coefficients.iter().enumerate() {
                    // isl reads this argument as an `int`, which avoids the allocation of an `isl_val`.
                    matrix = if i32::try_from(coefficient).is_ok() {
                        let coefficient = coefficient as usize;
                        call!("isl_mat_set_element_si", (matrix, Matrix), (row, usize), (column, usize), (coefficient, usize) -> Matrix)
                    } else {
                        call!("isl_mat_set_element_val", (matrix, Matrix), (row, usize), (column, usize), (coefficient.into(), Val) -> Matrix)
                    };
                }
            }
            matrix
        };
        const CONSTANT: usize = 0;
        call!("isl_basic_set_from_constraint_matrices", (space, Space), (build_matrix(equalities), Matrix), (build_matrix(inequalities), Matrix),
            (Dim::Out, Dim), (Dim::Div, Dim), (Dim::Param, Dim), (CONSTANT, usize) -> BasicSet)
    }

    pub fn list_constraints(&self) -> Result<Vec<Constraint>> {
        list!("isl_basic_set_get_constraint_list", self, &BasicSet, "isl_constraint_list", Constraint)
    }
}

impl From<BasicSet> for Set {
    fn from(set: BasicSet) -> Self {
        call!("isl_set_from_basic_set", (set, BasicSet) -> Set)
    }
}

methods! { Set, "isl_set";
    new empty(space: Space) -> Set;
    keep get_space() -> Space;
    keep dim(dim: Dim) -> Result<usize>;
    keep n_basic_set() -> Result<usize>;
    keep is_empty() -> Result<bool>;
    keep plain_is_equal(other: &Set) -> Result<bool>;
    keep is_subset(other: &Set) -> Result<bool>;
    keep is_equal(other: &Set) -> Result<bool>;
    keep is_disjoint(other: &Set) -> Result<bool>;
    take intersect(other: Set) -> Set;
    take intersect_params(parameters: Set) -> Set;
    take union(other: Set) -> Set;
    take subtract(other: Set) -> Set;
    take complement() -> Set;
    take coalesce() -> Set;
    take compute_divs() -> Set;
    take remove_divs() -> Set;
    take remove_redundancies() -> Set;
    take detect_equalities() -> Set;
    take simple_hull() -> BasicSet;
    take unshifted_simple_hull() -> BasicSet;
    take affine_hull() -> BasicSet;
    take gist(context: Set) -> Set;
    take gist_params(context: Set) -> Set;
    take params() -> Set;
    take from_params() -> Set;
    take add_dims(dim: Dim, count: usize) -> Set;
    take insert_dims(dim: Dim, first: usize, count: usize) -> Set;
    take project_out(dim: Dim, first: usize, count: usize) -> Set;
    take eliminate(dim: Dim, first: usize, count: usize) -> Set;
    take apply(map: Map) -> Set;
    take identity() -> Map;
    take lexmin() -> Set;
    take reset_tuple_id() -> Set;
}

impl Set {
    /// Parses `text` in isl's notation.
    pub fn parse(text: &str) -> Self {
        call!("isl_set_read_from_str", (Context, Context), (&to_c_string(text), &CStr) -> Set)
    }

    #[must_use]
    pub fn with_tuple_name(self, name: &str) -> Self {
        call!("isl_set_set_tuple_name", (self, Set), (&to_c_string(name), &CStr) -> Set)
    }

    /// Constrains the dimension at `index` to equal `value`.
    #[must_use]
    pub fn fix(self, dim: Dim, index: usize, value: i64) -> Self {
        call!("isl_set_fix_val", (self, Set), (dim, Dim), (index, usize), (value.into(), Val) -> Set)
    }

    pub fn list_basic_sets(&self) -> Result<Vec<BasicSet>> {
        list!("isl_set_get_basic_set_list", self, &Set, "isl_basic_set_list", BasicSet)
    }

    /// Returns the minimum and the maximum of the dimension at `index` over all parameter values, or `None` if
    /// unbounded.
    pub fn compute_constant_bounds(&self, index: usize) -> Result<(Option<i64>, Option<i64>)> {
        let finite = |bound: Val| Ok(if bound.is_int()? { bound.to_integer().ok() } else { None });
        let min = call!("isl_set_dim_min_val", (self.clone(), Set), (index, usize) -> Val);
        let max = call!("isl_set_dim_max_val", (self.clone(), Set), (index, usize) -> Val);
        Ok((finite(min)?, finite(max)?))
    }

    /// Returns the parameter values and the coordinates of an arbitrary point, or `None` if the set is empty.
    pub fn find_sample_point(&self) -> Result<Option<(Vec<i64>, Vec<i64>)>> {
        let point = call!("isl_set_sample_point", (self.clone(), Set) -> Point);
        if call!("isl_point_is_void", (&point, &Point) -> Result<bool>)? {
            return Ok(None);
        }
        let coordinates = |dim| -> Result<Vec<i64>> {
            (0..self.dim(dim)?)
                .map(|index| {
                    call!("isl_point_get_coordinate_val", (&point, &Point), (dim, Dim), (index, usize) -> Val)
                        .to_integer()
                })
                .collect()
        };
        Ok(Some((coordinates(Dim::Param)?, coordinates(Dim::Out)?)))
    }
}

methods! { Map, "isl_map";
    new from_domain_and_range(domain: Set, range: Set) -> Map;
    new from_range(range: Set) -> Map;
    new from_domain(domain: Set) -> Map;
    keep dim(dim: Dim) -> Result<usize>;
    keep is_empty() -> Result<bool>;
    keep is_subset(other: &Map) -> Result<bool>;
    keep is_equal(other: &Map) -> Result<bool>;
    keep plain_is_equal(other: &Map) -> Result<bool>;
    keep is_injective() -> Result<bool>;
    keep is_single_valued() -> Result<bool>;
    keep get_tuple_name(dim: Dim) -> Option<String>;
    keep get_dim_name(dim: Dim, index: usize) -> Option<String>;
    take intersect(other: Map) -> Map;
    take intersect_domain(domain: Set) -> Map;
    take intersect_range(range: Set) -> Map;
    take union(other: Map) -> Map;
    take reverse() -> Map;
    take apply_range(other: Map) -> Map;
    take domain() -> Set;
    take range() -> Set;
    take deltas() -> Set;
    take coalesce() -> Map;
    take align_params(model: Space) -> Map;
    take lexmin() -> Map;
    take lexmax() -> Map;
    take equate(first: Dim, first_index: usize, second: Dim, second_index: usize) -> Map;
    take order_lt(first: Dim, first_index: usize, second: Dim, second_index: usize) -> Map;
    take add_dims(dim: Dim, count: usize) -> Map;
    take project_out(dim: Dim, first: usize, count: usize) -> Map;
    take move_dims(to: Dim, index: usize, from: Dim, first: usize, count: usize) -> Map;
    take reset_tuple_id(dim: Dim) -> Map;
}

impl Map {
    /// Parses `text` in isl's notation.
    pub fn parse(text: &str) -> Self {
        call!("isl_map_read_from_str", (Context, Context), (&to_c_string(text), &CStr) -> Map)
    }

    #[must_use]
    pub fn with_tuple_name(self, dim: Dim, name: &str) -> Self {
        call!("isl_map_set_tuple_name", (self, Map), (dim, Dim), (&to_c_string(name), &CStr) -> Map)
    }

    #[must_use]
    pub fn with_parameter_name(self, index: usize, name: &str) -> Self {
        call!("isl_map_set_dim_name", (self, Map), (Dim::Param, Dim), (index, usize), (&to_c_string(name), &CStr) -> Map)
    }

    #[must_use]
    pub fn without_tuple_names(self) -> Self {
        self.reset_tuple_id(Dim::In).reset_tuple_id(Dim::Out)
    }

    /// Returns the map whose domain is the first `input_count` dimensions of `pairs`, and whose range is the rest.
    pub fn from_pairs(pairs: Set, input_count: usize) -> Self {
        Self::from_range(pairs).move_dims(Dim::In, 0, Dim::Out, 0, input_count)
    }

    /// The inverse of [`Self::from_pairs`].
    pub fn into_pairs(self) -> Set {
        let wrapped = call!("isl_map_wrap", (self, Map) -> Set);
        call!("isl_set_flatten", (wrapped, Set) -> Set)
    }
}

methods! { UnionSet, "isl_union_set";
    new from_set(set: Set) -> UnionSet;
    take union(other: UnionSet) -> UnionSet;
}

impl FromIterator<Set> for UnionSet {
    fn from_iter<Sets: IntoIterator<Item = Set>>(sets: Sets) -> Self {
        let empty = call!("isl_union_set_empty_ctx", (Context, Context) -> UnionSet);
        sets.into_iter().map(Self::from_set).fold(empty, Self::union)
    }
}

methods! { UnionMap, "isl_union_map";
    new from_map(map: Map) -> UnionMap;
    take union(other: UnionMap) -> UnionMap;
}

impl UnionMap {
    pub fn list_maps(&self) -> Result<Vec<Map>> {
        list!("isl_union_map_get_map_list", self, &UnionMap, "isl_map_list", Map)
    }
}

impl FromIterator<Map> for UnionMap {
    fn from_iter<Maps: IntoIterator<Item = Map>>(maps: Maps) -> Self {
        let empty = call!("isl_union_map_empty_ctx", (Context, Context) -> UnionMap);
        maps.into_iter().map(Self::from_map).fold(empty, Self::union)
    }
}
