// Kendall's rank correlation between every pair of series.
use std::{hint::black_box, time::Instant};

#[inline(never)]
fn kendall(series: &[Vec<f64>], tau: &mut [f64]) {
    for (a, x) in series.iter().enumerate() {
        for (b, y) in series.iter().enumerate().take(a) {
            let mut score = 0i64;
            for i in 0..x.len() {
                for j in i + 1..x.len() {
                    let product = (x[i] - x[j]) * (y[i] - y[j]);
                    score += (product > 0.0) as i64 - (product < 0.0) as i64;
                }
            }
            tau[a * series.len() + b] = 2.0 * score as f64 / (x.len() * (x.len() - 1)) as f64;
        }
    }
}

fn main() {
    let n = size_argument(1050);
    let mut state = 1;
    let mut reals = |count: usize| (0..count).map(|_| random_real(&mut state)).collect::<Vec<f64>>();
    let series: Vec<_> = (0..n / 25 + 2).map(|_| reals(n + 1)).collect();
    let mut tau = vec![0.0; series.len() * series.len()];

    let start = Instant::now();
    kendall(&series, &mut tau);
    let seconds = start.elapsed().as_secs_f64();

    report(tau.iter().flat_map(|x| x.to_le_bytes()), seconds);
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
