// The plugin loads into rustc's own LLVM, and of its two runs only the first transforms.
// RUN: rustc -O %s -o %t && %t > %t.expected
// RUN: env POLYLOOM_OPTIONS=profile %rustc -O -g %s -o %t
// RUN: %t 2>&1 >%t.found | FileCheck %s --implicit-check-not=polyloom:
// RUN: diff %t.expected %t.found
// CHECK: polyloom: {{.*}}: rustc::product: calls=1 {{.*}} fast=1

// RUN: not env POLYLOOM_OPTIONS=fast %rustc -O %s -o %t 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not env POLYLOOM_OPTIONS=fast %rustc -O -Ccodegen-units=1 %s -o %t 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: polyloom: unknown option 'fast'

#[inline(never)]
fn product(n: usize, c: &mut [f64], a: &[f64]) {
    for i in 0..n {
        for j in 0..n {
            for k in 0..n {
                c[i * n + j] += a[i * n + k] * a[k * n + j];
            }
        }
    }
}

fn main() {
    let n = std::hint::black_box(101);
    let a: Vec<f64> = (1..=n * n).map(|i| 1.0 / i as f64).collect();
    let mut c = a.clone();
    product(n, &mut c, &a);
    println!("{:x}", c.iter().fold(0, |hash: u64, element| hash.rotate_left(5) ^ element.to_bits()));
}
