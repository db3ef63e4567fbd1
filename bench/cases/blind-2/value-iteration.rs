// Value iteration for a Markov decision process with dense transitions; iterator chains.
use std::{hint::black_box, time::Instant};

#[inline(never)]
fn solve(transitions: &[f64], rewards: &[f64], actions: usize, sweeps: usize, value: &mut Vec<f64>) {
    let states = value.len();
    for _ in 0..sweeps {
        *value = transitions
            .chunks_exact(actions * states)
            .zip(rewards.chunks_exact(actions))
            .map(|(rows, gains)| {
                rows.chunks_exact(states)
                    .zip(gains)
                    .map(|(row, gain)| gain + 0.95 * row.iter().zip(value.iter()).map(|(p, v)| p * v).sum::<f64>())
                    .fold(f64::MIN, f64::max)
            })
            .collect();
    }
}

fn main() {
    let n = size_argument(400);
    let mut state = 1;
    let mut reals = |count: usize| (0..count).map(|_| random_real(&mut state)).collect::<Vec<f64>>();
    let actions = n / 80 + 2;
    let transitions: Vec<_> = reals(n * actions * n).iter().map(|p| p / n as f64).collect();
    let (rewards, mut value) = (reals(n * actions), reals(n));

    let start = Instant::now();
    solve(&transitions, &rewards, actions, black_box(90), &mut value);
    let seconds = start.elapsed().as_secs_f64();

    report(value.iter().flat_map(|x| x.to_le_bytes()), seconds);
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
