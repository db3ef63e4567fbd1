// A product over Vec<Vec<f64>> in a struct, with inclusive ranges and two bounds checks on every access.
use std::{hint::black_box, time::Instant};

struct Matrix {
    rows: Vec<Vec<f64>>,
}

#[inline(never)]
fn multiply(c: &mut Matrix, a: &Matrix, b: &Matrix, last: usize) {
    for i in 0..=last {
        for j in 0..=last {
            for k in 0..=last {
                c.rows[i][j] += a.rows[i][k] * b.rows[k][j];
            }
        }
    }
}

fn main() {
    let (n, mut state) = (size_argument(450).max(1), 1);
    let mut matrix = || Matrix { rows: (0..n).map(|_| (0..n).map(|_| random_real(&mut state)).collect()).collect() };
    let (a, b, mut c) = (matrix(), matrix(), matrix());

    let start = Instant::now();
    multiply(&mut c, &a, &b, black_box(n - 1));
    let seconds = start.elapsed().as_secs_f64();

    report(c.rows.iter().flatten().flat_map(|x| x.to_le_bytes()), seconds);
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
