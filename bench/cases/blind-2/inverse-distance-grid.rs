// Inverse-distance interpolation of rain gauge readings onto a regular grid.
use std::{hint::black_box, time::Instant};

#[inline(never)]
fn interpolate(gauges: &[Gauge], grid: &mut [Vec<f64>], cell: f64) {
    for (row, line) in grid.iter_mut().enumerate() {
        for (column, out) in line.iter_mut().enumerate() {
            let (x, y) = (column as f64 * cell, row as f64 * cell);
            let (mut sum, mut total) = (0.0, 0.0);
            for g in gauges {
                let weight = 1.0 / ((g.x - x).powi(2) + (g.y - y).powi(2) + 1e-9);
                sum += weight * g.rain;
                total += weight;
            }
            *out = sum / total;
        }
    }
}

struct Gauge {
    x: f64,
    y: f64,
    rain: f64,
}

fn main() {
    let n = size_argument(380);
    let mut state = 1;
    let mut reals = |count: usize| (0..count).map(|_| random_real(&mut state)).collect::<Vec<f64>>();
    let gauges: Vec<_> = reals(3 * n).chunks(3).map(|v| Gauge { x: v[0] - 0.5, y: v[1] - 0.5, rain: v[2] }).collect();
    let mut grid = vec![vec![0.0; n + 3]; n];

    let start = Instant::now();
    interpolate(&gauges, &mut grid, 1.0 / n as f64);
    let seconds = start.elapsed().as_secs_f64();

    report(grid.iter().flatten().flat_map(|x| x.to_le_bytes()), seconds);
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
