//! Snapshots of the plan for each family of loops, and of the main loop of some kernels. Each plan must also compute
//! the same values on every target. `UPDATE_EXPECT=1 cargo test --lib schedule` rewrites the snapshots.

use std::collections::HashMap;

use expect_test::{Expect, ExpectFile, expect, expect_file};
use itertools::Itertools;

use super::{Scheduled, schedule};
use crate::base::{Options, Target};
use crate::canonicalize::canonicalize;
use crate::codegen::lower;
use crate::kernel::Kernel;
use crate::testing::{self, Experiment, KernelOutcome};
use crate::transform::{Variants, transform};
use crate::verify::{CheckLevel, check_history, verify};

fn build_variants(program: &str) -> Variants {
    transform(canonicalize(testing::scop(program)).unwrap(), &Target::AVX512).unwrap()
}

#[track_caller]
fn build_kernel(Scheduled { variant, plan, .. }: &Scheduled, target: &Target) -> Kernel {
    let verified = verify(variant, plan.clone()).unwrap_or_else(|rejection| panic!("{plan}{rejection}"));
    lower(&verified, target).unwrap_or_else(|refusal| panic!("{plan}{refusal}"))
}

/// `expected` is the remark and the plan for AVX-512.
#[track_caller]
fn check_plan(program: &str, expected: Expect) {
    let (original, variants) = (testing::scop(program), build_variants(program));
    let Scheduled { variant, plan, .. } = schedule(&variants, &Target::AVX512, &Options::default()).unwrap();
    expected.assert_eq(&format!("{}\n{}", plan.describe(variant), plan.root));
    assert_eq!(check_history(variant.history(), variant, CheckLevel::Quick), Ok(()));
    for (target, tile, threads) in
        [(Target::AVX512, None, false), (Target::AVX2, Some(12), true), (Target::SSE2, Some(4), false)]
    {
        let scheduled = schedule(&variants, &target, &Options { force: true, tile, threads, ..Options::default() });
        let scheduled = scheduled.unwrap();
        let kernel = build_kernel(&scheduled, &target);
        for (n, m) in [(1, 2), (7, 3), (if tile.is_some() { 19 } else { 41 }, 14)] {
            let outcome = Experiment::new(&original, &[("n", n), ("m", m)], 1).unwrap().check_kernel(&kernel);
            assert_eq!(outcome, Ok(KernelOutcome::Ran), "n = {n}, m = {m}, {target:?}\n{}", scheduled.plan);
        }
    }
}

/// `expected` is the main loop of the kernel for AVX2: the largest `for` loop whose body is straight-line code without
/// masks. The rest of a kernel has thousands of lines, which any change to the run-time checks would alter.
#[track_caller]
fn check_main_loop(program: &str, expected: ExpectFile) {
    let variants = build_variants(program);
    let scheduled = schedule(&variants, &Target::AVX2, &Options { force: true, ..Options::default() }).unwrap();
    let text = build_kernel(&scheduled, &Target::AVX2).to_string();
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect_vec();
    let get_indent = |line: &str| line.len() - line.trim_start().len();
    let bodies = lines.iter().positions(|line| line.trim_start().starts_with("for ")).map(|header| {
        let indent = get_indent(lines[header]);
        lines[header + 1..].iter().copied().take_while(|line| get_indent(line) > indent).collect_vec()
    });
    let is_unconditional = |body: &Vec<&str>| {
        body.iter().map(|line| get_indent(line)).all_equal() && !body.iter().any(|line| line.contains(" x i1>"))
    };
    let main_loop = bodies.filter(is_unconditional).max_by_key(Vec::len).unwrap_or_else(|| panic!("{text}"));
    expected.assert_eq(&renumber_registers(&main_loop.iter().map(|line| format!("{}\n", line.trim_start())).join("")));
}

/// Numbers the registers in `text` in order of appearance, so that code outside `text` does not affect them.
fn renumber_registers(text: &str) -> String {
    let mut numbers = HashMap::new();
    let words = text.chars().chunk_by(char::is_ascii_alphanumeric);
    let renumber = |word: String| match word.split_at_checked(1) {
        Some((prefix @ ("r" | "x"), digits)) if digits.parse::<u32>().is_ok() => {
            let next_number = numbers.len();
            format!("{prefix}{}", numbers.entry(word.clone()).or_insert(next_number))
        }
        _ => word,
    };
    words.into_iter().map(|(_, characters)| characters.collect()).map(renumber).collect()
}

#[test]
fn a_product_is_packed_and_register_tiled() {
    check_plan(
        "for i in 0..m, j in 0..n { s = 0; for k in 0..m: s += A[i][k] * B[k][j]; C[i][j] = s }",
        expect![[r#"
        optimized 3-deep nest: tiled 384x192, packed 'B', unroll-and-jam of 'i' by 6, vectorized 'j' with width 16
        loop
          loop
            run S0 at (i0, i1)
        loop over cache tiles of 384
          loop over cache tiles of 192
            loop over register tiles of 16
              pack A2 as [0, 1] for S1.v2
                loop over register tiles of 6
                  loop
                    loop unrolled 6
                      loop vector 16
                        run S1 at (floor(i2/384), floor(i0/192), floor(i1/16), floor(i0/6), i2, i0 - 6*floor(i0/6), i1 - 16*floor(i1/16))
    "#]],
    );
}

#[test]
fn a_triangular_update_packs_its_transposed_operand() {
    check_plan(
        "for i in 0..n, j in 0..=i, k in 0..m: C[i][j] += A[i][k] * A[j][k]",
        expect![[r#"
        optimized 3-deep nest: tiled 384x192, packed 'A', unroll-and-jam of 'i' by 6, vectorized 'j' with width 16
        loop over cache tiles of 384
          loop over cache tiles of 192
            loop over register tiles of 16
              pack A1 as [1, 0] for S0.v2
                loop over register tiles of 6
                  loop
                    loop unrolled 6
                      loop vector 16
                        run S0 at (floor(i2/384), floor(i0/192), floor(i1/16), floor(i0/6), i2, i0 - 6*floor(i0/6), i1 - 16*floor(i1/16))
    "#]],
    );
}

#[test]
fn a_reused_row_is_privatized() {
    check_plan(
        "for i in 0..m { for j in 0..n { X[j] = 0; for k in 0..n: X[j] += A[i][k] * B[k][j] } for j in 0..n: A[i][j] = X[j] }",
        expect![[r#"
            optimized 3-deep nest: tiled 96x384, packed 'B', privatized 'X', unroll-and-jam of 'i' by 6, vectorized 'j' with width 16
            loop over cache tiles of 96
              private A3 as [1, 0]
                loop
                  loop
                    run S0 at (floor(i0/96), i0, i1)
                loop over cache tiles of 384
                  loop over register tiles of 16
                    pack A2 as [0, 1] for S1.v2
                      loop over register tiles of 6
                        loop
                          loop unrolled 6
                            loop vector 16
                              run S1 at (floor(i0/96), floor(i2/384), floor(i1/16), floor(i0/6), i2, i0 - 6*floor(i0/6), i1 - 16*floor(i1/16))
                loop
                  run S2 at (floor(i0/96), i1)
                loop
                  loop
                    run S3 at (floor(i0/96), i0, i1)
        "#]],
    );
}

#[test]
fn an_in_place_product_preserves_its_anti_dependences() {
    check_plan(
        "for i in 0..m, j in 0..n { for k in i + 1..m: B[i][j] += A[k][i] * B[k][j]; B[i][j] *= alpha }",
        expect![[r#"
            optimized 3-deep nest: tiled 384x192, packed 'A' and 'B', unroll-and-jam of 'i' by 8, vectorized 'j' with width 24
            loop over cache tiles of 384
              loop over cache tiles of 192
                pack A1 as [0, 1] for S0.v1
                  loop over register tiles of 24
                    pack A0 as [0, 1] for S0.v2
                      loop over register tiles of 8
                        loop
                          loop unrolled 8
                            loop vector 24
                              run S0 at (floor(i2/384), floor(i0/192), floor(i1/24), floor(i0/8), i2, i0 - 8*floor(i0/8), i1 - 24*floor(i1/24))
            loop over register tiles of 3
              loop over register tiles of 16
                loop unrolled 3
                  loop vector 16
                    run S1 at (floor(i0/3), floor(i1/16), i0 - 3*floor(i0/3), i1 - 16*floor(i1/16))
        "#]],
    );
}

#[test]
fn lu_is_register_tiled() {
    check_plan(
        "for i in 0..n { for j in 0..i { for k in 0..j: A[i][j] -= A[i][k] * A[k][j]; A[i][j] /= A[j][j] }
           for j in i..n, k in 0..i: A[i][j] -= A[i][k] * A[k][j] }",
        expect![[r#"
            optimized 3-deep nest: tiled 384x192, packed 'A', unroll-and-jam of 'i' by 6, vectorized 'j' with width 16
            loop over cache tiles of 384
              loop over cache tiles of 192
                loop over register tiles of 16
                  pack A0 as [0, 1] for S0.v2, S2.v2
                    loop over register tiles of 6
                      loop
                        loop unrolled 6
                          run S1 at (floor(i1/384), floor(i0/192), floor(i1/16), floor(i0/6), i1, i0 - 6*floor(i0/6))
                        loop unrolled 6
                          loop vector 16
                            run S0 at (floor(i2/384), floor(i0/192), floor(i1/16), floor(i0/6), i2, i0 - 6*floor(i0/6), i1 - 16*floor(i1/16))
                        loop unrolled 6
                          loop vector 16
                            run S2 at (floor(i2/384), floor(i0/192), floor(i1/16), floor(i0/6), i2, i0 - 6*floor(i0/6), i1 - 16*floor(i1/16))
        "#]],
    );
}

#[test]
fn lu_by_dot_products_is_register_tiled() {
    check_plan(
        "for p in 0..n { for j in p..n { s = A[p][j]; for k in 0..p: s -= A[p][k] * A[k][j]; A[p][j] = s }
           for i in p + 1..n { r = A[i][p]; for k in 0..p: r -= A[i][k] * A[k][p]; A[i][p] = r / A[p][p] } }",
        expect![[r#"
            optimized 3-deep nest: tiled 384x192, packed 'A', unroll-and-jam of 'p' by 6, vectorized 'j' with width 16
            loop over cache tiles of 384
              loop over cache tiles of 192
                loop over register tiles of 16
                  pack A1 as [0, 1] for S0.v2, S1.v2
                    loop over register tiles of 6
                      loop
                        loop unrolled 6
                          run S2 at (floor(i0/384), floor(i1/192), floor(i0/16), floor(i1/6), i0, i1 - 6*floor(i1/6))
                        loop unrolled 6
                          loop vector 16
                            run S0 at (floor(i2/384), floor(i0/192), floor(i1/16), floor(i0/6), i2, i0 - 6*floor(i0/6), i1 - 16*floor(i1/16))
                        loop unrolled 6
                          loop vector 16
                            run S1 at (floor(i2/384), floor(i1/192), floor(i0/16), floor(i1/6), i2, i1 - 6*floor(i1/6), i0 - 16*floor(i0/16))
        "#]],
    );
}

#[test]
fn cholesky_is_register_tiled_despite_its_square_root() {
    check_plan(
        "for j in 0..n { d = A[j][j]; for k in 0..j: d -= A[j][k] * A[j][k]; A[j][j] = sqrt(abs(d));
           for i in j + 1..n { s = A[i][j]; for k in 0..j: s -= A[i][k] * A[j][k]; A[i][j] = s / A[j][j] } }",
        expect![[r#"
            optimized 3-deep nest: tiled 384x192, packed 'A', unroll-and-jam of 'i' by 6, vectorized 'j' with width 16
            loop over cache tiles of 384
              loop over cache tiles of 192
                loop over register tiles of 16
                  pack A1 as [1, 0] for S2.v2
                    loop over register tiles of 6
                      loop
                        loop unrolled 6
                          run S1 at (floor(i0/384), floor(i0/192), floor(i0/16), floor(i0/6), i0, i0 - 6*floor(i0/6))
                        loop unrolled 6
                          run S3 at (floor(i0/384), floor(i1/192), floor(i0/16), floor(i1/6), i0, i1 - 6*floor(i1/6))
                        loop unrolled 6
                          run S0 at (floor(i1/384), floor(i0/192), floor(i0/16), floor(i0/6), i1, i0 - 6*floor(i0/6))
                        loop unrolled 6
                          loop vector 16
                            run S2 at (floor(i2/384), floor(i1/192), floor(i0/16), floor(i1/6), i2, i1 - 6*floor(i1/6), i0 - 16*floor(i0/16))
        "#]],
    );
}

#[test]
fn gram_schmidt_is_vectorized_across_columns() {
    check_plan(
        "for k in 0..n { s = 0; for i in 0..m: s += A[i][k] * A[i][k]; R[k][k] = s; for i in 0..m: A[i][k] /= R[k][k];
           for j in k + 1..n { r = 0; for i in 0..m: r += A[i][k] * A[i][j]; R[k][j] = r; for i in 0..m: A[i][j] -= r * A[i][k] } }",
        expect![[r#"
            optimized 3-deep nest: privatized 'r', vectorized 'j' with width 32
            loop over register tiles of 8
              loop vector 8
                run S0 at (floor(i0/8), i0 - 8*floor(i0/8))
            loop over register tiles of 32
              loop
                private A5 as [0, 1]
                  loop
                    run S1 at (floor(i0/32), i0, i1)
                  loop
                    run S2 at (floor(i0/32), i0, i1)
                  loop vector 32
                    run S3 at (floor(i1/32), i0, i1 - 32*floor(i1/32))
                  loop
                    loop vector 32
                      run S4 at (floor(i1/32), i0, i2, i1 - 32*floor(i1/32))
                  loop vector 32
                    run S5 at (floor(i1/32), i0, i1 - 32*floor(i1/32))
                  loop
                    loop vector 32
                      run S6 at (floor(i1/32), i0, i2, i1 - 32*floor(i1/32))
        "#]],
    );
}

#[test]
fn two_traversals_of_a_matrix_are_fused_in_tiles() {
    check_plan(
        "for i in 0..n { s = 0; for j in 0..m: s += A[i][j] * X[j]; T[i] = s } for i in 0..n, j in 0..m: Y[j] += A[i][j] * T[i]",
        expect![[r#"
            optimized 2-deep nest: tiled 16, unroll-and-jam of 'j' by 8, vectorized 'i' with width 16
            loop
              run S0 at (i0)
            loop over cache tiles of 16
              loop over register tiles of 16
                loop over register tiles of 8
                  loop unrolled 8
                    loop vector 16
                      run S1 at (floor(i0/16), floor(i0/16), floor(i1/8), i1 - 8*floor(i1/8), i0 - 16*floor(i0/16))
              loop over register tiles of 8
                loop over register tiles of 8
                  loop unrolled 8
                    loop vector 8
                      run S2 at (floor(i0/16), floor(i0/8), floor(i1/8), i0 - 8*floor(i0/8), i1 - 8*floor(i1/8))
        "#]],
    );
}

#[test]
fn a_triangular_solve_is_vectorized_along_its_outer_loop() {
    check_plan(
        "for i in 0..n { s = B[i]; for j in 0..i: s -= L[i][j] * X[j]; X[i] = s / L[i][i] }",
        expect![[r#"
        optimized 2-deep nest: unroll-and-jam of 'j' by 8, vectorized 'i' with width 16
        loop
          run S0 at (i0)
        loop over register tiles of 16
          loop over register tiles of 8
            loop unrolled 8
              run S2 at (floor(i0/16), floor(i0/8), i0 - 8*floor(i0/8))
              loop vector 16
                run S1 at (floor(i0/16), floor(i1/8), i1 - 8*floor(i1/8), i0 - 16*floor(i0/16))
    "#]],
    );
}

#[test]
fn an_argmin_is_vectorized_along_its_outer_loop() {
    check_plan(
        "i64 K, c; for i in 0..n { b = 1000.0; c = 0; for j in 0..m { d = 0; for k in 0..m: d += P[i][k] * Q[j][k];
           if d < b { b = d; c = j } } D[i] = b; K[i] = c }",
        expect![[r#"
            optimized 3-deep nest: tiled 192x192x384, packed 'P', privatized 'd' and an array, unroll-and-jam of 'j' by 6, vectorized 'i' with width 16
            loop over register tiles of 32
              loop vector 32
                run S0 at (floor(i0/32), i0 - 32*floor(i0/32))
              loop vector 32
                run S1 at (floor(i0/32), i0 - 32*floor(i0/32))
            loop over cache tiles of 192
              loop over cache tiles of 192
                private A10 as [1, 0]
                  loop over register tiles of 8
                    loop over register tiles of 24
                      loop unrolled 8
                        loop vector 24
                          run S2 at (floor(i0/192), floor(i1/192), floor(i1/8), floor(i0/24), i1 - 8*floor(i1/8), i0 - 24*floor(i0/24))
                  loop over cache tiles of 384
                    loop over register tiles of 16
                      pack A3 as [1, 0] for S3.v1
                        loop over register tiles of 6
                          loop
                            loop unrolled 6
                              loop vector 16
                                run S3 at (floor(i0/192), floor(i1/192), floor(i2/384), floor(i0/16), floor(i1/6), i2, i1 - 6*floor(i1/6), i0 - 16*floor(i0/16))
                  loop over register tiles of 32
                    loop over register tiles of 8
                      private A11 as [1, 0]
                        loop unrolled 8
                          loop vector 32
                            run S4 at (floor(i0/192), floor(i1/192), floor(i0/32), floor(i1/8), i1 - 8*floor(i1/8), i0 - 32*floor(i0/32))
                          loop vector 32
                            run S5 at (floor(i0/192), floor(i1/192), floor(i0/32), floor(i1/8), i1 - 8*floor(i1/8), i0 - 32*floor(i0/32))
                          loop vector 32
                            run S6 at (floor(i0/192), floor(i1/192), floor(i0/32), floor(i1/8), i1 - 8*floor(i1/8), i0 - 32*floor(i0/32))
        "#]],
    );
}

#[test]
fn all_pairs_forces_are_vectorized_despite_the_excluded_diagonal() {
    check_plan(
        "for i in 0..n { f = 0; for j in 0..n { if j != i: f += M[j] / sqrt(abs(X[j] - X[i])) } F[i] = f }",
        expect![[r#"
            optimized 2-deep nest: unroll-and-jam of 'j' by 2, vectorized 'i' with width 8
            loop
              run S0 at (i0)
            loop over register tiles of 8
              loop over register tiles of 2
                loop unrolled 2
                  loop vector 8
                    run S1 at (floor(i0/8), floor(i1/2), i1 - 2*floor(i1/2), i0 - 8*floor(i0/8))
        "#]],
    );
}

#[test]
fn a_padded_convolution_is_vectorized() {
    check_plan(
        "for o in 0..m, x in 0..n { s = 0; for c in 0..m, k in 0..3 { if 0 <= x + k - 1 < n: s += A[c][x + k - 1] * W[o][c][k] } B[o][x] = s }",
        expect![[r#"
            optimized 4-deep nest: tiled 384x384, privatized 's', unroll-and-jam of 'c' by 8, vectorized 'o' with width 8
            loop over cache tiles of 384
              loop over cache tiles of 384
                private A5 as [1, 0]
                  loop over register tiles of 8
                    loop over register tiles of 24
                      loop unrolled 8
                        loop vector 24
                          run S0 at (floor(i0/384), floor(i1/384), floor(i1/8), floor(i0/24), i1 - 8*floor(i1/8), i0 - 24*floor(i0/24))
                  loop over register tiles of 8
                    loop over register tiles of 8
                      loop
                        loop
                          loop unrolled 8
                            loop vector 8
                              run S1 at (floor(i0/384), floor(i1/384), floor(i0/8), floor(i2/8), 2*i2 + i3, i1, i2 - 8*floor(i2/8), i0 - 8*floor(i0/8))
                  loop over register tiles of 4
                    loop over register tiles of 8
                      loop unrolled 4
                        loop vector 8
                          run S2 at (floor(i0/384), floor(i1/384), floor(i0/4), floor(i1/8), i0 - 4*floor(i0/4), i1 - 8*floor(i1/8))
        "#]],
    );
}

#[test]
fn a_transpose_is_register_tiled() {
    check_plan(
        "float A, B; for i in 0..n, j in 0..m: B[j][i] = A[i][j]",
        expect![[r#"
        optimized 2-deep nest: unroll-and-jam of 'j' by 8, vectorized 'i' with width 32
        loop over register tiles of 32
          loop over register tiles of 8
            loop unrolled 8
              loop vector 32
                run S0 at (floor(i0/32), floor(i1/8), i1 - 8*floor(i1/8), i0 - 32*floor(i0/32))
    "#]],
    );
}

#[test]
fn jacobi_is_tiled_in_time() {
    check_plan(
        "for t in 0..m { for i in 1..n, j in 1..n: B[i][j] = A[i - 1][j] + A[i][j - 1] + A[i][j + 1] + A[i + 1][j];
           for i in 1..n, j in 1..n: A[i][j] = B[i - 1][j] + B[i][j - 1] + B[i][j + 1] + B[i + 1][j] }",
        expect![[r#"
            optimized 3-deep nest: tiled 32x4x192, unroll-and-jam of 'i' by 4, vectorized 'j' with width 24
            loop over cache tiles of 32
              loop over cache tiles of 4
                loop over cache tiles of 192
                  loop
                    loop over register tiles of 4
                      loop over register tiles of 24
                        loop unrolled 4
                          loop vector 24
                            run S0 at (floor(i0/32), floor((2*i0 + i1)/4), floor((2*i0 + i2)/192), i0, floor((2*i0 + i1)/4), floor((2*i0 + i2)/24), 2*i0 + i1 - 4*floor((2*i0 + i1)/4), 2*i0 + i2 - 24*floor((2*i0 + i2)/24))
                    loop over register tiles of 4
                      loop over register tiles of 24
                        loop unrolled 4
                          loop vector 24
                            run S1 at (floor(i0/32), floor((2*i0 + i1 + 1)/4), floor((2*i0 + i2 + 1)/192), i0, floor((2*i0 + i1 + 1)/4), floor((2*i0 + i2 + 1)/24), 2*i0 + i1 - 4*floor((2*i0 + i1 + 1)/4) + 1, 2*i0 + i2 - 24*floor((2*i0 + i2 + 1)/24) + 1)
        "#]],
    );
}

#[test]
fn gauss_seidel_is_skewed_and_vectorized() {
    check_plan(
        "for t in 0..3, i in 1..n, j in 1..n: A[i][j] = alpha * (A[i - 1][j] + A[i + 1][j] + A[i][j - 1] + A[i][j + 1])",
        expect![[r#"
            optimized 3-deep nest: unroll-and-jam of 'j' by 8, vectorized 'i' with width 16
            loop over register tiles of 16
              loop over register tiles of 8
                loop
                  loop unrolled 8
                    loop vector 16
                      run S0 at (floor((i0 + i1)/16), floor((2*i0 + i1 + i2)/8), i0, 2*i0 + i1 + i2 - 8*floor((2*i0 + i1 + i2)/8), i0 + i1 - 16*floor((i0 + i1)/16))
        "#]],
    );
}

#[test]
fn a_recurrence_in_the_inner_loop_is_vectorized_along_the_outer_loop() {
    check_plan(
        "for i in 0..n, j in 1..m: A[i][j] = B[i][j] / (alpha + A[i][j - 1])",
        expect![[r#"
        optimized 2-deep nest: unroll-and-jam of 'j' by 4, vectorized 'i' with width 24
        loop over register tiles of 24
          loop over register tiles of 4
            loop unrolled 4
              loop vector 24
                run S0 at (floor(i0/24), floor(i1/4), i1 - 4*floor(i1/4), i0 - 24*floor(i0/24))
    "#]],
    );
}

#[test]
fn all_pairs_paths_read_copies_of_their_pivots() {
    check_plan(
        "i32 A; for k in 0..n, i in 0..n, j in 0..n: A[i][j] = min(A[i][j], A[i][k] + A[k][j])",
        expect![[r#"
        optimized 4-deep nest: tiled 96, privatized 'A', unroll-and-jam of 'i' by 8, vectorized 'j' with width 32
        loop
          loop over cache tiles of 96
            private A13 as [1, 2, 0]
              private A14 as [1, 2, 0]
                private A19 as [0, 2, 1]
                  private A20 as [0, 2, 1]
                    private A21 as [0, 2, 1]
                      private A22 as [0, 2, 1]
                        loop
                          loop
                            run S0 at (i0, floor(i1/96), i1, i2)
                          loop over register tiles of 8
                            loop over register tiles of 32
                              loop unrolled 8
                                loop vector 32
                                  run S8 at (i0, floor(i1/96), i1, floor(i2/8), floor(i3/32), i2 - 8*floor(i2/8), i3 - 32*floor(i3/32))
                          loop
                            run S9 at (i0, floor(i1/96), i1, i2)
                          loop over register tiles of 8
                            loop over register tiles of 32
                              loop unrolled 8
                                loop vector 32
                                  run S10 at (i0, floor(i1/96), i1, floor(i2/8), floor(i3/32), i2 - 8*floor(i2/8), i3 - 32*floor(i3/32))
                          loop
                            run S11 at (i0, floor(i1/96), i1, i2)
                        loop over cache tiles of 16
                          loop
                            loop
                              run S1 at (i0, floor(i1/96), floor(i2/16), i1, i2)
                            loop over register tiles of 8
                              loop over register tiles of 32
                                loop unrolled 8
                                  loop vector 32
                                    run S3 at (i0, floor(i1/96), floor(i2/16), i1, floor(i2/8), floor(i3/32), i2 - 8*floor(i2/8), i3 - 32*floor(i3/32))
                            loop
                              run S4 at (i0, floor(i1/96), floor(i2/16), i1, i2)
                            loop over register tiles of 8
                              loop over register tiles of 32
                                loop unrolled 8
                                  loop vector 32
                                    run S5 at (i0, floor(i1/96), floor(i2/16), i1, floor(i2/8), floor(i3/32), i2 - 8*floor(i2/8), i3 - 32*floor(i3/32))
                            loop
                              run S6 at (i0, floor(i1/96), floor(i2/16), i1, i2)
                        loop over register tiles of 32
                          loop over register tiles of 12
                            loop
                              loop unrolled 12
                                loop vector 32
                                  run S2 at (i0, floor(i1/96), floor(i3/32), floor(i2/12), i1, i2 - 12*floor(i2/12), i3 - 32*floor(i3/32))
                        loop over register tiles of 32
                          loop over register tiles of 12
                            loop
                              loop unrolled 12
                                loop vector 32
                                  run S7 at (i0, floor(i1/96), floor(i3/32), floor(i2/12), i1, i2 - 12*floor(i2/12), i3 - 32*floor(i3/32))
                        loop over cache tiles of 16
                          loop
                            loop
                              run S12 at (i0, floor(i1/96), floor(i2/16), i1, i2)
                            loop over register tiles of 8
                              loop over register tiles of 32
                                loop unrolled 8
                                  loop vector 32
                                    run S14 at (i0, floor(i1/96), floor(i2/16), i1, floor(i2/8), floor(i3/32), i2 - 8*floor(i2/8), i3 - 32*floor(i3/32))
                            loop
                              run S15 at (i0, floor(i1/96), floor(i2/16), i1, i2)
                            loop over register tiles of 8
                              loop over register tiles of 32
                                loop unrolled 8
                                  loop vector 32
                                    run S16 at (i0, floor(i1/96), floor(i2/16), i1, floor(i2/8), floor(i3/32), i2 - 8*floor(i2/8), i3 - 32*floor(i3/32))
                            loop
                              run S17 at (i0, floor(i1/96), floor(i2/16), i1, i2)
                        loop over register tiles of 32
                          loop over register tiles of 12
                            loop
                              loop unrolled 12
                                loop vector 32
                                  run S13 at (i0, floor(i1/96), floor(i3/32), floor(i2/12), i1, i2 - 12*floor(i2/12), i3 - 32*floor(i3/32))
                        loop over register tiles of 32
                          loop over register tiles of 12
                            loop
                              loop unrolled 12
                                loop vector 32
                                  run S18 at (i0, floor(i1/96), floor(i3/32), floor(i2/12), i1, i2 - 12*floor(i2/12), i3 - 32*floor(i3/32))
    "#]],
    );
}

#[test]
fn a_strip_mined_nest_with_constant_sizes_is_profitable() {
    for size in [500, 2800, 5600] {
        let loops = format!("for k in 0..{size}, i in 0..{size}, j in 0..{size}");
        let variants = build_variants(&format!("i32 A; {loops}: A[i][j] = min(A[i][j], A[i][k] + A[k][j])"));
        let plan = schedule(&variants, &Target::AVX512, &Options::default());
        assert_eq!(plan.err(), None, "{size}");
    }
}

#[test]
fn a_recurrence_on_a_rolling_buffer_becomes_a_wavefront() {
    check_plan(
        "i32 A, R, X, Y; assume m >= 2; for i in 0..n { R[0] = 0; for j in 1..m: R[j] = min(A[j - 1] + X[i] * Y[j], min(A[j], R[j - 1]) + 1); for j in 0..m: A[j] = R[j] }",
        expect![[r#"
            optimized 3-deep nest: privatized 'R' and 'A', unroll-and-jam of 'j' by 8, vectorized 'i' with width 16
            loop
              private A6 as [0, 2, 1]
                private A7 as [0, 2, 1]
                  loop
                    run S0 at (i0, i1)
                  loop
                    run S1 at (i0, i1)
                  loop over register tiles of 16
                    loop over register tiles of 8
                      loop unrolled 8
                        loop vector 16
                          run S2 at (i0, floor(i1/16), floor((i1 + i2)/8), i1 + i2 - 8*floor((i1 + i2)/8), i1 - 16*floor(i1/16))
                        loop vector 16
                          run S3 at (i0, floor(i1/16), floor((i1 + i2)/8), i1 + i2 - 8*floor((i1 + i2)/8), i1 - 16*floor(i1/16))
                  loop
                    run S4 at (i0, i1)
                  loop
                    run S5 at (i0, i1)
        "#]],
    );
}

#[test]
fn the_terms_of_an_ordered_reduction_are_vectorized() {
    check_plan(
        "out e; e = 0; for i in 0..n, j in 0..i: e += Q[i] * Q[j] / sqrt(X[i] * X[i] + X[j] * X[j])",
        expect![[r#"
            optimized 2-deep nest: tiled 96, privatized an array, vectorized 'i' with width 16
            run S0 at ()
            loop over cache tiles of 96
              loop over register tiles of 16
                private A3 as [1, 0]
                  loop
                    loop vector 16
                      run S1 at (floor(i0/96), floor(i0/16), i1, i0 - 16*floor(i0/16))
                    loop
                      run S2 at (floor(i0/96), floor(i0/16), i0, i1)
        "#]],
    );
}

#[test]
fn a_clamped_stencil_is_vectorized_along_its_inner_loop() {
    check_plan(
        "for i in 0..n, j in 0..m: B[i][j] = A[i][max(j - 1, 0)] + A[i][min(j + 1, m - 1)] + A[max(i - 1, 0)][j]",
        expect![[r#"
            optimized 2-deep nest: unroll-and-jam of 'i' by 6, vectorized 'j' with width 32
            loop over register tiles of 6
              loop over register tiles of 32
                loop unrolled 6
                  loop vector 32
                    run S0 at (floor(i0/6), floor(i1/32), i0 - 6*floor(i0/6), i1 - 32*floor(i1/32))
        "#]],
    );
}

#[test]
fn the_reduction_of_an_interval_recurrence_is_split() {
    check_plan(
        "i32 T, R, b; for d in 1..n, i in 0..n - d { b = 0; for k in i..i + d: b = max(b, T[i][k] + T[k + 1][i + d]); T[i][i + d] = b + R[i][i + d] }",
        expect![[r#"
            optimized 3-deep nest: tiled 384, packed 'T', unroll-and-jam of 'i' by 6, vectorized 'i' with width 32
            loop
              loop
                run S0 at (i1, i0 + i1)
            loop over cache tiles of 384
              loop over register tiles of 32
                pack A1 as [0, 1] for S1.v2
                  loop over register tiles of 6
                    loop
                      loop unrolled 6
                        loop vector 32
                          run S1 at (floor(-i1/384), floor((i0 + i1)/32), floor(-i1/6), i2, -i1 - 6*floor(-i1/6), i0 + i1 - 32*floor((i0 + i1)/32)) if -6*floor(-i1/6) <= i2 < 32*floor((i0 + i1)/32)
                    loop
                      loop
                        loop vector 32
                          run S1 at (floor(-i1/384), floor((i0 + i1)/32), floor(-i1/6), -i1, i2, i0 + i1 - 32*floor((i0 + i1)/32)) if i2 < 32*floor((i0 + i1)/32) and i2 < -6*floor(-i1/6)
                      loop
                        run S2 at (floor(-i1/384), floor((i0 + i1)/32), floor(-i1/6), -i1, i0 + i1)
                        loop vector 32
                          run S1 at (floor(-i1/384), floor((i0 + i1)/32), floor(-i1/6), -i1, i2, i0 + i1 - 32*floor((i0 + i1)/32)) if i2 >= 32*floor((i0 + i1)/32)
        "#]],
    );
}

#[test]
fn an_iteration_local_temporary_is_contiguous_along_the_vector_axis() {
    let filters =
        "for k in 0..n { a = 0; b = 0; for i in 0..m { s = X[i] + C[k] * a - b; b = a; a = s }; P[k] = a * b }";
    check_plan(
        filters,
        expect![[r#"
        optimized 2-deep nest: tiled 96, privatized 'b' and 's', unroll-and-jam of 'i' by 12, vectorized 'k' with width 32
        loop
          run S0 at (i0)
        loop over cache tiles of 96
          private A6 as [0]
            loop over register tiles of 24
              loop vector 24
                run S1 at (floor(i0/96), floor(i0/24), i0 - 24*floor(i0/24))
            loop over register tiles of 12
              loop over register tiles of 32
                private A8 as [1, 0]
                  loop unrolled 12
                    loop vector 32
                      run S2 at (floor(i0/96), floor(i1/12), floor(i0/32), i1 - 12*floor(i1/12), i0 - 32*floor(i0/32))
                    loop vector 32
                      run S3 at (floor(i0/96), floor(i1/12), floor(i0/32), i1 - 12*floor(i1/12), i0 - 32*floor(i0/32))
                    loop vector 32
                      run S4 at (floor(i0/96), floor(i1/12), floor(i0/32), i1 - 12*floor(i1/12), i0 - 32*floor(i0/32))
            loop over register tiles of 16
              loop vector 16
                run S5 at (floor(i0/96), floor(i0/16), i0 - 16*floor(i0/16))
    "#]],
    );
}

#[test]
fn a_scalar_recurrence_is_distributed_from_the_rotations_that_use_it() {
    check_plan(
        "t = D[0]; for k in 0..n { c = t * t; t = c * D[k + 1];
           for i in 0..m { x = A[i][k]; A[i][k] = c * x - A[i][k + 1]; A[i][k + 1] = x + c * A[i][k + 1] } }",
        expect![[r#"
            optimized 2-deep nest: tiled 96, privatized 'c' and 'x', unroll-and-jam of 'k' by 8, vectorized 'i' with width 8
            private A0 as []
              run S0 at ()
              loop over cache tiles of 96
                private A5 as [0]
                  loop
                    run S1 at (floor(i0/96), i0)
                    run S2 at (floor(i0/96), i0)
                  loop over register tiles of 8
                    loop over register tiles of 8
                      private A7 as [0, 1]
                        loop unrolled 8
                          loop vector 8
                            run S3 at (floor(i0/96), floor(i1/8), floor(i0/8), i0 - 8*floor(i0/8), i1 - 8*floor(i1/8))
                          loop vector 8
                            run S4 at (floor(i0/96), floor(i1/8), floor(i0/8), i0 - 8*floor(i0/8), i1 - 8*floor(i1/8))
                          loop vector 8
                            run S5 at (floor(i0/96), floor(i1/8), floor(i0/8), i0 - 8*floor(i0/8), i1 - 8*floor(i1/8))
        "#]],
    );
}

#[test]
fn the_packing_loop_of_a_product_copies_whole_vectors() {
    check_main_loop(
        "for i in 0..m, j in 0..n, k in 0..m: C[i][j] = fma(A[i][k], B[k][j], C[i][j])",
        expect_file!["snapshots/product.kernel"],
    );
}

#[test]
fn the_main_loop_of_a_transpose_has_shuffles_and_no_gathers() {
    check_main_loop("for i in 0..n, j in 0..m: B[j][i] = A[i][j]", expect_file!["snapshots/transpose.kernel"]);
}

#[test]
fn the_main_loop_of_a_clamped_stencil_has_unmasked_vector_loads() {
    check_main_loop(
        "for i in 0..n, j in 0..m: B[i][j] = A[i][max(j - 1, 0)] + A[i][min(j + 1, m - 1)] + A[max(i - 1, 0)][j]",
        expect_file!["snapshots/clamped_stencil.kernel"],
    );
}
