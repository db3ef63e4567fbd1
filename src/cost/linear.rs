//! Exact integer linear algebra on the coefficient vectors of a loop nest.

use crate::scop::AffineExpr;

pub type Vector = Vec<i64>;

/// Returns the coefficients of the `depth` outermost iterators in `expr`.
pub fn get_coefficients(expr: &AffineExpr, depth: usize) -> Vector {
    (0..depth).map(|iterator| expr.coefficient(iterator)).collect()
}

pub fn build_unit_vector(index: usize, length: usize) -> Vector {
    get_coefficients(&AffineExpr::iterator(index), length)
}

pub(super) fn dot(left: &[i64], right: &[i64]) -> i64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

/// Linearly independent vectors, in insertion order.
#[derive(Clone, Default)]
pub struct Basis {
    vectors: Vec<Vector>,
    /// `vectors` in row echelon form, each row with its pivot column.
    echelon: Vec<(usize, Vector)>,
}

impl Basis {
    pub fn rank(&self) -> usize {
        self.vectors.len()
    }

    /// Eliminates every pivot column from `vector`. The result is zero if `vector` is in the span.
    fn reduce(&self, vector: &[i64]) -> Vector {
        self.echelon.iter().fold(vector.to_vec(), |remainder, (pivot, row)| eliminate(&remainder, row, *pivot))
    }

    pub fn spans(&self, vector: &[i64]) -> bool {
        self.reduce(vector).iter().all(|&coefficient| coefficient == 0)
    }

    /// Appends `vector` and returns its index, or returns `None` if it is already in the span.
    pub fn insert(&mut self, vector: Vector) -> Option<usize> {
        let remainder = self.reduce(&vector);
        let pivot = remainder.iter().position(|&coefficient| coefficient != 0)?;
        self.echelon.push((pivot, remainder));
        self.vectors.push(vector);
        Some(self.vectors.len() - 1)
    }

    /// Returns the columns of the inverse of a full-rank basis, or `None` if the inverse is not integral.
    /// Column `k` is the change of the iterators that increments dimension `k` and keeps all other dimensions fixed.
    pub(super) fn invert(&self) -> Option<Vec<Vector>> {
        let size = self.rank();
        let augment = |(index, row): (usize, &Vector)| [row.clone(), build_unit_vector(index, size)].concat();
        let mut rows: Vec<Vector> = self.vectors.iter().enumerate().map(augment).collect();
        for column in 0..size {
            let pivot = (column..size).find(|&row| rows[row][column] != 0)?;
            rows.swap(column, pivot);
            for other in (0..size).filter(|&other| other != column) {
                rows[other] = eliminate(&rows[other], &rows[column], column);
            }
        }
        let get_entry = |row: usize, column: usize| {
            let (value, scale) = (rows[row][size + column], rows[row][row]);
            (value % scale == 0).then(|| value / scale)
        };
        (0..size).map(|column| (0..size).map(|row| get_entry(row, column)).collect()).collect()
    }
}

/// Returns the combination of `row` and `pivot_row` that is zero in column `pivot`, divided by the GCD of its entries.
fn eliminate(row: &[i64], pivot_row: &[i64], pivot: usize) -> Vector {
    let combine =
        |(left, right): (&i64, &i64)| left.strict_mul(pivot_row[pivot]).strict_sub(right.strict_mul(row[pivot]));
    let combined: Vector = row.iter().zip(pivot_row).map(combine).collect();
    let gcd = combined.iter().fold(0, |gcd, &coefficient| num_integer::gcd(gcd, coefficient)).max(1);
    combined.into_iter().map(|coefficient| coefficient / gcd).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_basis(vectors: &[&[i64]]) -> Basis {
        let mut basis = Basis::default();
        for vector in vectors {
            basis.insert(vector.to_vec());
        }
        basis
    }

    #[test]
    fn the_inverse_of_a_skew_negates_the_skew_factor() {
        assert_eq!(build_basis(&[&[1, 0], &[2, 1]]).invert(), Some(vec![vec![1, -2], vec![0, 1]]));
    }

    #[test]
    fn a_non_unimodular_basis_has_no_integral_inverse() {
        assert_eq!(build_basis(&[&[1, 1], &[1, -1]]).invert(), None);
    }

    #[test]
    fn a_linearly_dependent_vector_is_not_inserted() {
        assert_eq!(build_basis(&[&[1, 2, 0], &[0, 1, 1], &[2, 3, -1]]).rank(), 2);
    }
}
