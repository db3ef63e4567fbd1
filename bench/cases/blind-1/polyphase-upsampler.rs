// Raises a signal's sample rate by a whole factor with a bank of short filters, one Vec for each phase.
use std::{hint::black_box, time::Instant};

#[inline(never)]
fn upsample(input: &[f32], phases: &[Vec<f32>], output: &mut [f32]) {
    let taps = phases[0].len();
    for n in taps - 1..input.len() {
        for (p, phase) in phases.iter().enumerate() {
            let mut sum = 0.0;
            for k in 0..taps {
                sum += phase[k] * input[n - k];
            }
            output[(n + 1 - taps) * phases.len() + p] = sum;
        }
    }
}

fn main() {
    let n = size_argument(560);
    let (samples, factor, taps) = (700 * n, n / 80 + 2, n / 10 + 1);
    let mut state = 1;
    let mut values = |count| (0..count).map(|_| random_real(&mut state) as f32).collect::<Vec<_>>();
    let phases: Vec<_> = (0..factor).map(|_| values(taps)).collect();
    let (input, mut output) = (values(samples + taps - 1), values(samples * factor));

    let start = Instant::now();
    upsample(&input, &phases, &mut output);
    let seconds = start.elapsed().as_secs_f64();

    report(output.iter().flat_map(|x| x.to_le_bytes()), seconds);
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
