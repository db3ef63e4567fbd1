// Idiomatic Rust loops give the same bits, and take the new code exactly when its assumptions hold.
// RUN: rustc -O %s -o %t && %t > %t.expected
// RUN: env POLYLOOM_OPTIONS='force;profile' %rustc -O -Ccodegen-units=1 %s -o %t
// RUN: %t 2>&1 >%t.found | FileCheck %s
// RUN: diff %t.expected %t.found
use std::hint::black_box;
use std::panic::{self, AssertUnwindSafe};

// The second call indexes past the end of its slice.
// CHECK-DAG: inclusive{{.*}}: calls=2 {{.*}} fast=1
#[inline(never)]
fn inclusive(c: &mut [f64], a: &[f64], n: usize) {
    for i in 0..n {
        for j in 0..=i {
            c[i * n + j] = (0..n).map(|k| a[i * n + k] * a[j * n + k]).sum();
        }
    }
}

// CHECK-DAG: checked{{.*}}: calls=2 {{.*}} fast=2
#[inline(never)]
fn checked(c: &mut [f64], a: &[f64], n: usize) {
    for i in 0..n {
        for j in 0..n {
            c[j.checked_mul(n).unwrap().checked_add(i).unwrap()] += a[i * n + j];
        }
    }
}

// The second call has rows of different lengths.
// CHECK-DAG: zipped{{.*}}: calls=2 {{.*}} fast=1
#[inline(never)]
fn zipped(c: &mut [Vec<f64>], a: &[Vec<f64>]) {
    for (sums, row) in c.iter_mut().zip(a) {
        for (j, sum) in sums.iter_mut().enumerate() {
            *sum += row.iter().zip(a).map(|(x, other)| x * other[j]).sum::<f64>();
        }
    }
}

// The assertion keeps its operands in memory, and only the test on `t` keeps the subscript in range.
// CHECK-DAG: dilated{{.*}}: calls=2 {{.*}} fast=1
#[inline(never)]
fn dilated(out: &mut [f64], input: &[f64], taps: &[Vec<f64>], width: usize, step: usize) {
    for (t, sum) in out.iter_mut().enumerate() {
        for row in taps {
            assert_eq!(row.len(), width);
            for (k, weight) in row.iter().enumerate() {
                if t >= k * step {
                    *sum += weight * input[t - k * step];
                }
            }
        }
    }
}

fn main() {
    panic::set_hook(Box::new(|_| println!("panicked")));
    let n = black_box(19);
    let a: Vec<f64> = (0..n * n).map(|at| (at as f64).sin()).collect();
    let rows: Vec<_> = a.chunks(n).map(<[f64]>::to_vec).collect();
    let (mut c, mut sums) = (a.clone(), rows.clone());
    for call in 0..black_box(2) {
        let _ = panic::catch_unwind(AssertUnwindSafe(|| inclusive(&mut c[..n * n - 30 * call], &a, n)));
        checked(&mut c, &a, n);
        zipped(&mut sums, &rows);
        let _ = panic::catch_unwind(AssertUnwindSafe(|| dilated(&mut c, &a, &sums, black_box(n), black_box(3))));
        sums[7].pop();
        println!("{c:?} {sums:?}");
    }
}
