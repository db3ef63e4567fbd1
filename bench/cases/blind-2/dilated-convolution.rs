// Dilated causal one-dimensional convolution with a ReLU, as in audio networks.
use std::{hint::black_box, time::Instant};

#[inline(never)]
fn layer(input: &[f32], weights: &[f32], output: &mut [f32], channels: usize, taps: usize, dilation: usize) {
    let length = input.len() / channels;
    for (o, row) in output.chunks_mut(length).enumerate() {
        for (t, y) in row.iter_mut().enumerate() {
            let mut acc = 0.0;
            for c in 0..channels {
                for k in 0..taps {
                    if t >= k * dilation {
                        acc += weights[(o * channels + c) * taps + k] * input[c * length + t - k * dilation];
                    }
                }
            }
            *y = f32::max(acc, 0.0);
        }
    }
}

fn main() {
    let n = size_argument(64);
    let mut state = 1;
    let mut reals = |count: usize| (0..count).map(|_| random_real(&mut state)).collect::<Vec<f64>>();
    let (taps, dilation) = black_box((3, 4));
    let mut centred = |count| reals(count).iter().map(|x| (x - 1.0) as f32).collect::<Vec<_>>();
    let (input, weights) = (centred(n * 75 * n), centred(n * n * taps));
    let mut output = vec![0.0; input.len()];

    let start = Instant::now();
    layer(&input, &weights, &mut output, n, taps, dilation);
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
