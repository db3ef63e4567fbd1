// Squared Mahalanobis distances of observations from their mean; a matrix type with Index for pairs.
use std::{hint::black_box, time::Instant};

struct Matrix {
    rows: usize,
    cols: usize,
    data: Vec<f64>,
}

impl std::ops::Index<(usize, usize)> for Matrix {
    type Output = f64;
    fn index(&self, (row, col): (usize, usize)) -> &f64 {
        assert!(row < self.rows && col < self.cols);
        &self.data[row * self.cols + col]
    }
}

#[inline(never)]
fn distances(data: &Matrix, mean: &[f64], precision: &Matrix) -> Vec<f64> {
    let mut result = Vec::with_capacity(data.rows);
    for n in 0..data.rows {
        let mut total = 0.0;
        for i in 0..data.cols {
            let mut row = 0.0;
            for j in 0..data.cols {
                row += precision[(i, j)] * (data[(n, j)] - mean[j]);
            }
            total += row * (data[(n, i)] - mean[i]);
        }
        result.push(total);
    }
    result
}

fn main() {
    let n = size_argument(120);
    let mut state = 1;
    let mut values = |count| (0..count).map(|_| random_real(&mut state)).collect::<Vec<_>>();
    let data = Matrix { rows: 80 * n, cols: n, data: values(80 * n * n) };
    let (mean, precision) = (values(n), Matrix { rows: n, cols: n, data: values(n * n) });

    let start = Instant::now();
    let result = distances(black_box(&data), &mean, black_box(&precision));
    let seconds = start.elapsed().as_secs_f64();

    report(result.iter().flat_map(|x| x.to_le_bytes()), seconds);
}

fn size_argument(usual: usize) -> usize {
    black_box(std::env::args().nth(1).map_or(usual, |text| text.parse().unwrap()))
}

fn random_real(state: &mut u64) -> f64 {
    *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    0.5 + (*state >> 11) as f64 / (1u64 << 53) as f64
}

fn report(bytes: impl Iterator<Item = u8>, seconds: f64) {
    let hash = bytes.fold(0xcbf29ce484222325u64, |h, b| (h ^ b as u64).wrapping_mul(0x100000001b3));
    println!("hash {hash:016x}\nseconds {seconds:.9}");
}
