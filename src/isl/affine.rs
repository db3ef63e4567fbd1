//! Quasi-affine and piecewise quasi-affine functions, and their conversions from and to sets and maps.

use std::ffi::{c_int, c_void};

use super::context::{Raw, get_last_error};
use super::object::{Argument, Returned, Val};
use super::sets::{Constraint, Dim, Map, Set, Space};
use crate::base::refusal::Result;

object!(pub Aff, "isl_aff");
object!(pub PwAff, "isl_pw_aff");
object!(PwMultiAff, "isl_pw_multi_aff");
printable!(PwAff, "isl_pw_aff");

/// The terms of an [`Aff`]. Its value is their sum divided by `denominator`. No coefficient is zero.
pub struct AffTerms {
    pub constant: i64,
    pub parameters: Vec<(String, i64)>,
    pub inputs: Vec<(usize, i64)>,
    /// Each function is rounded down, then multiplied by its coefficient.
    pub floors: Vec<(AffTerms, i64)>,
    pub denominator: i64,
}

methods! { Aff, "isl_aff";
    new zero_on_domain_space(space: Space) -> Aff;
    keep dim(dim: Dim) -> Result<usize>;
    keep get_dim_name(dim: Dim, index: usize) -> Option<String>;
    keep get_div(index: usize) -> Aff;
}

impl Aff {
    #[must_use]
    pub fn with_coefficient(self, dim: Dim, index: usize, coefficient: i64) -> Self {
        call!("isl_aff_set_coefficient_val", (self, Aff), (dim, Dim), (index, usize), (coefficient.into(), Val) -> Aff)
    }

    #[must_use]
    pub fn with_constant(self, constant: i64) -> Self {
        call!("isl_aff_set_constant_val", (self, Aff), (constant.into(), Val) -> Aff)
    }

    pub fn extract_terms(&self) -> Result<AffTerms> {
        let denominator = call!("isl_aff_get_denominator_val", (self, &Aff) -> Val).to_integer()?;
        let numerator = |value: Val| if denominator == 1 { value } else { value.mul(denominator.into()) }.to_integer();
        let list_coefficients = |dim| -> Result<Vec<(usize, i64)>> {
            let mut coefficients = Vec::new();
            for index in 0..self.dim(dim)? {
                let coefficient =
                    numerator(call!("isl_aff_get_coefficient_val", (self, &Aff), (dim, Dim), (index, usize) -> Val))?;
                coefficients.extend((coefficient != 0).then_some((index, coefficient)));
            }
            Ok(coefficients)
        };
        let name = |index| self.get_dim_name(Dim::Param, index).unwrap_or_default();
        Ok(AffTerms {
            constant: numerator(call!("isl_aff_get_constant_val", (self, &Aff) -> Val))?,
            parameters: list_coefficients(Dim::Param)?
                .into_iter()
                .map(|(index, coefficient)| (name(index), coefficient))
                .collect(),
            inputs: list_coefficients(Dim::In)?,
            floors: list_coefficients(Dim::Div)?
                .into_iter()
                .map(|(index, coefficient)| Ok((self.get_div(index).extract_terms()?, coefficient)))
                .collect::<Result<_>>()?,
            denominator,
        })
    }
}

methods! { PwAff, "isl_pw_aff";
    new from_aff(aff: Aff) -> PwAff;
    keep n_piece() -> Result<usize>;
    take add(other: PwAff) -> PwAff;
    take min(other: PwAff) -> PwAff;
    take max(other: PwAff) -> PwAff;
    take floor() -> PwAff;
    take coalesce() -> PwAff;
    take intersect_domain(domain: Set) -> PwAff;
    take union_add(other: PwAff) -> PwAff;
    take domain() -> Set;
    take nonneg_set() -> Set;
    take zero_set() -> Set;
}

impl PwAff {
    #[must_use]
    pub fn scale(self, factor: i64) -> Self {
        call!("isl_pw_aff_scale_val", (self, PwAff), (factor.into(), Val) -> PwAff)
    }

    /// Divides exactly, so the result may be rational.
    #[must_use]
    pub fn scale_down(self, divisor: i64) -> Self {
        call!("isl_pw_aff_scale_down_val", (self, PwAff), (divisor.into(), Val) -> PwAff)
    }

    /// Returns the disjoint domains of the pieces, each with its function.
    pub fn list_pieces(&self) -> Result<Vec<(Set, Aff)>> {
        unsafe extern "C" {
            fn isl_pw_aff_foreach_piece(
                function: Raw,
                visit: unsafe extern "C" fn(Raw, Raw, *mut c_void) -> c_int,
                user: *mut c_void,
            ) -> c_int;
        }
        unsafe extern "C" fn collect(set: Raw, aff: Raw, pieces: *mut c_void) -> c_int {
            // SAFETY: isl transfers the ownership of both objects, and `pieces` is the vector below.
            unsafe { (*pieces.cast::<Vec<(Set, Aff)>>()).push((Set::from_raw(set), Aff::from_raw(aff))) };
            0
        }
        let mut pieces: Vec<(Set, Aff)> = Vec::new();
        // SAFETY: the vector outlives the call.
        let status = unsafe { isl_pw_aff_foreach_piece(self.into_raw(), collect, (&raw mut pieces).cast()) };
        if status < 0 { Err(get_last_error()) } else { Ok(pieces) }
    }
}

methods! { Constraint, "isl_constraint";
    keep get_aff() -> Aff;
}

methods! { Set, "isl_set";
    take dim_max(index: usize) -> PwAff;
}

impl Map {
    /// Returns each output dimension as a function of the inputs. The map must be single-valued.
    pub fn into_functions(self) -> Result<Vec<PwAff>> {
        let output_count = self.dim(Dim::Out)?;
        let functions = call!("isl_pw_multi_aff_from_map", (self, Map) -> PwMultiAff);
        let get_function = |index| call!("isl_pw_multi_aff_get_at", (&functions, &PwMultiAff), (index, usize) -> PwAff);
        Ok((0..output_count).map(get_function).collect())
    }
}
