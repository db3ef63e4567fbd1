// The share of differing sites between all pairs of aligned sequences, leaving out gaps; a Vec of bytes for each.
use std::{hint::black_box, time::Instant};

#[inline(never)]
fn distance_matrix(alignment: &[Vec<u8>], distances: &mut [Vec<f32>]) {
    for i in 0..alignment.len() {
        for j in 0..i {
            let (mut compared, mut different) = (0u32, 0u32);
            for (&a, &b) in alignment[i].iter().zip(&alignment[j]) {
                if a != b'-' && b != b'-' {
                    compared += 1;
                    different += u32::from(a != b);
                }
            }
            let distance = different as f32 / compared.max(1) as f32;
            distances[i][j] = distance;
            distances[j][i] = distance;
        }
    }
}

fn main() {
    let n = size_argument(900);
    let mut state = 1;
    let mut site = || b"ACGTACGT-"[((random_real(&mut state) - 0.5) * 8.99) as usize];
    let alignment: Vec<Vec<u8>> = (0..n + 1).map(|_| (0..5 * n).map(|_| site()).collect()).collect();
    let mut distances = vec![vec![0.0; n + 1]; n + 1];

    let start = Instant::now();
    distance_matrix(&alignment, &mut distances);
    let seconds = start.elapsed().as_secs_f64();

    report(distances.iter().flatten().flat_map(|x| x.to_le_bytes()), seconds);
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
