// A dense layer with ReLU over a batch, in iterator style: chunks_exact, zip and sum.
use std::{hint::black_box, time::Instant};

struct Dense {
    inputs: usize,
    weights: Vec<f32>,
    biases: Vec<f32>,
}

impl Dense {
    #[inline(never)]
    fn forward(&self, batch: &[f32], output: &mut [f32]) {
        for (sample, activations) in batch.chunks_exact(self.inputs).zip(output.chunks_exact_mut(self.biases.len())) {
            for ((activation, row), bias) in
                activations.iter_mut().zip(self.weights.chunks_exact(self.inputs)).zip(&self.biases)
            {
                let sum: f32 = row.iter().zip(sample).map(|(weight, input)| weight * input).sum();
                *activation = (sum + bias).max(0.0);
            }
        }
    }
}

fn main() {
    let n = size_argument(784);
    let (samples, outputs) = (n / 2 + 5, n / 2 + 1);
    let mut state = 1;
    let mut values = |count| (0..count).map(|_| random_real(&mut state) as f32).collect::<Vec<_>>();
    let layer = Dense { inputs: n, weights: values(outputs * n), biases: values(outputs) };
    let (batch, mut output) = (values(samples * n), values(samples * outputs));

    let start = Instant::now();
    black_box(&layer).forward(&batch, &mut output);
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
