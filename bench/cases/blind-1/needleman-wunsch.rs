// Global alignment of two proteins with a substitution matrix; a flat table of scores and checked indexing.
use std::{hint::black_box, time::Instant};

#[inline(never)]
fn align(a: &[u8], b: &[u8], substitution: &[[i32; 20]; 20], gap: i32, table: &mut [i32]) -> i32 {
    let width = b.len() + 1;
    for j in 0..width {
        table[j] = -gap * j as i32;
    }
    for i in 1..=a.len() {
        table[i * width] = -gap * i as i32;
        for j in 1..=b.len() {
            let diagonal = table[(i - 1) * width + j - 1] + substitution[a[i - 1] as usize][b[j - 1] as usize];
            let (up, left) = (table[(i - 1) * width + j] - gap, table[i * width + j - 1] - gap);
            table[i * width + j] = diagonal.max(up).max(left);
        }
    }
    table[a.len() * width + b.len()]
}

fn main() {
    let n = size_argument(900);
    let mut state = 1;
    let mut below = |bound: f64| ((random_real(&mut state) - 0.5) * bound) as u8;
    let substitution = [(); 20].map(|()| [(); 20].map(|()| i32::from(below(12.0)) - 6));
    let [query, database] = [n, 50 * (n + 11)].map(|count| (0..count).map(|_| below(20.0)).collect::<Vec<_>>());
    let mut table = vec![1; (n + 1) * (n + 12)];

    let start = Instant::now();
    let scores: Vec<_> = database.chunks(n + 11).map(|b| align(&query, b, &substitution, 4, &mut table)).collect();
    let seconds = start.elapsed().as_secs_f64();

    report(scores.iter().chain(&table).flat_map(|x| x.to_le_bytes()), seconds);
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
