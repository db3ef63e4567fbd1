//! Seeded random programs in the language of [`scop`](super::scop), over the parameters `n` and `m`.

use fastrand::Rng;
use itertools::Itertools;

/// Nests that trigger specific transformations, which random nests would seldom do. `~` stands for a small random
/// offset.
const TEMPLATES: &[&str] = &[
    "for i in 0..n, j in 0..m { s = 0; for k in 0..n: s += A[i][k] * B[k][j~]; C[i][j] = s }",
    "for i in 0..n, j in 0..=i~ { C[i][j] *= alpha; for k in 0..m: C[i][j] += A[i][k] * A[j][k] }",
    "for i in 0..n, k in 0..m, j in 0..n: C[i][j] = min(C[i][j], A[i][k] + B[k][j])",
    "for i in 0..n, j in 0..m { for k in i + 1..n: B[i][j] += A[k][i] * B[k][j]; B[i][j] *= alpha }",
    "for i in 0..n { for j in 0..i { for k in 0..j: A[i][j] -= A[i][k] * A[k][j]; A[i][j] /= A[j][j] }
       for j in i..n, k in 0..i: A[i][j] -= A[i][k] * A[k][j] }",
    "for i in 0..n, j in 0..=i { s = A[i][j]; for k in 0..j: s -= A[i][k] * A[j][k];
       if i == j { A[i][j] = s * s } else { A[i][j] = s / A[j][j] } }",
    "for i in 0..n { X[i] = Y[i]; for j in 0..i: X[i] -= A[i][j] * X[j]; X[i] /= A[i][i] }",
    "for i in 0..n { s = 0; for j in 0..m: s += A[i][j] * X[j]; for j in 0..m: Y[j] += A[i][j~] * s }",
    "for i in 0..n, j in 0..m { X[i] += A[i][j] * Z[j]; Y[j] += A[i][j] * Z[i~] }",
    "temporary T; for i in 0..n { for j in 0..m { T[j] = 0; for k in 0..m: T[j] += A[i][k] * B[k][j] }
       for j in 0..m: A[i][j] = T[j] }",
    "for i in 0..n { for j in 0..m { X[j] = 0; for k in 0..m: X[j] += A[i][k] * B[k][j] } for j in 0..m: A[i][j] = X[j] }",
    "for i in 0..n, j in 0..m { s = 0; for k in 0..3, l in 0..4 {
       if 0 <= i + k - 1 < n and 0 <= j + l - 1 < m: s += A[i + k - 1][j + l - 1] * B[k][l] } C[i][j] = s }",
    "for t in 0..m { for i in 1..n - 1: Y[i] = X[i~] + X[i] - X[i + 1]; for i in 1..n - 1: X[i] = Y[i - 1] - Y[i~] }",
    "for t in 0..4 { for i in 1..n, j in 1..m: B[i][j] = A[i - 1][j] + A[i][j~] - A[i + 1][j];
       for i in 1..n, j in 1..m: A[i][j] = B[i~][j] - B[i][j + 1] }",
    "for t in 0..3, i in 1..n, j in 1..m: A[i][j] = A[i - 1][j~] + A[i][j - 1] - A[i + 1][j~]",
    "for i in 1..n, j in 1..m: A[i][j] = min(min(A[i - 1][j], A[i][j - 1]) + 1, A[i - 1][j - 1] + X[i] * Y[j])",
    "for i in 0..n { s = 0; for j in 0..m { s = s * alpha + A[i][j]; B[i][j] = s } }",
    "for k in 0..n, i in 0..n, j in 0..n: A[i][j] = min(A[i][j], A[i][k] + A[k][j])",
    "for i in 1 - n..=0, j in 1 - i..n, k in -i..j: A[-i][j] = max(A[-i][j], A[-i][k] + A[k + 1][j])",
    "for i in 0..n { best = 100; Y[i] = 0; for j in 0..m { s = 0; for k in 0..5: s += A[i][k] * B[j][k];
       if s < best { best = s; Y[i] = j } } }",
    "for k in 0..m { s = 1; for i in 0..n: s += A[i][k] * A[i][k]; for i in 0..n: B[i][k] = A[i][k] - s;
       for j in k + 1..m { C[k][j] = 0; for i in 0..n: C[k][j] += B[i][k] * A[i][j];
         for i in 0..n: A[i][j] -= B[i][k] * C[k][j] } }",
    "for i in 0..n, j in 0..m, k in 0..n: C[i][j], D[1][i][j~] += A[i][k] * B[k][j], A[i][k] - B[k][j~]",
    "for i in 0..n, j in 0..m: X[i], Y[j] += A[i][j] * Z[j], A[i][j] * Z[i~]",
    "for k in 0..n, i in 0..m: A[i][k], A[i][k + 1] = A[i][k] * X[k] + A[i][k + 1], A[i][k~] - A[i][k + 1] * Y[k]",
    "for i in 0..n { s, best = 0, 1; for j in 0..m { s, best = s * alpha + A[i][j], s - best; B[i][j], C[j][i] = s, best } }",
];
const ITERATORS: [&str; 4] = ["i", "j", "k", "l"];
const ARRAYS: [(&str, usize); 6] = [("A", 2), ("B", 2), ("C", 2), ("X", 1), ("Y", 1), ("D", 3)];

pub fn generate_program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let ty = ["double", "double", "float", "i32", "i16"][rng.usize(..5)];
    let mut generator = Generator { rng, is_float: !ty.starts_with('i'), has_scalar: false };
    let rows = if generator.is_one_in(6) { "rows A, C; " } else { "" };
    let nests = (0..generator.rng.usize(1..=4).saturating_sub(2).max(1)).map(|_| generator.generate_nest()).join("\n");
    format!("{ty} A, B, C, D, T, X, Y, Z, s, best, alpha; i32 K; {rows}\n{nests}")
}

struct Generator {
    rng: Rng,
    is_float: bool,
    /// Whether the scalar `s` is initialized at the current point.
    has_scalar: bool,
}

impl Generator {
    fn is_one_in(&mut self, denominator: u32) -> bool {
        self.rng.u32(..denominator) == 0
    }

    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn generate_nest(&mut self) -> String {
        if self.is_one_in(2) {
            return self.generate_loop(0);
        }
        let template = self.choose(TEMPLATES);
        let template =
            if self.is_float { template.to_owned() } else { template.replace("/=", "^=").replace(" / ", " ^ ") };
        template
            .chars()
            .map(|next| if next == '~' { self.generate_offset().to_owned() } else { next.to_string() })
            .collect()
    }

    fn generate_offset(&mut self) -> &'static str {
        self.choose(&["", "", "", " - 1", " + 1", " + 2"])
    }

    fn generate_loop(&mut self, depth: usize) -> String {
        let (mut first, mut end) =
            (self.choose(&["0", "0", "1"]).to_owned(), self.choose(&["n", "m", "n - 1", "5"]).to_owned());
        if depth > 0 && self.is_one_in(3) {
            let outer = format!("{}{}", self.choose(&ITERATORS[..depth]), self.generate_offset());
            match self.rng.u8(..4) {
                0 => first = outer,
                1 => first = format!("max(0, {outer} - 3)"),
                2 => end = format!("min({end}, {outer} + 2)"),
                _ => end = outer,
            }
        }
        let had_scalar = self.has_scalar;
        let body =
            (0..self.choose(&[1, 1, 1, 2, 2, 3]).min(4 - depth)).map(|_| self.generate_item(depth + 1)).join(" ");
        self.has_scalar = had_scalar;
        format!("for {} in {first}..{end} {{ {body} }}", ITERATORS[depth])
    }

    fn generate_item(&mut self, depth: usize) -> String {
        if self.rng.u32(..10) < [10, 8, 5, 1, 0][depth] {
            return self.generate_loop(depth);
        }
        let value = self.generate_expression(depth, 2);
        if !self.has_scalar && self.is_one_in(4) {
            self.has_scalar = true;
            return format!("s = {value};");
        }
        let target = if self.has_scalar && self.is_one_in(2) { "s".to_owned() } else { self.generate_element(depth) };
        let (mut targets, mut values) = (target, value);
        while self.is_one_in(5) {
            targets = format!("{targets}, {}", self.generate_element(depth));
            values = format!("{values}, {}", self.generate_expression(depth, 1));
        }
        let statement = format!("{targets} {} {values};", self.choose(&["=", "+=", "+=", "-="]));
        match self.rng.u8(..12) {
            0 => format!(
                "if {} {} {}: {statement}",
                self.generate_subscript(depth),
                self.choose(&["<", "==", "!="]),
                self.generate_subscript(depth)
            ),
            1 => format!(
                "if ({} + {}) % 2 == 0: {statement}",
                self.generate_subscript(depth),
                self.generate_subscript(depth)
            ),
            2 => format!("if {} > 1: {statement}", self.generate_element(depth)),
            _ => statement,
        }
    }

    fn generate_subscript(&mut self, depth: usize) -> String {
        let iterator = self.choose(&ITERATORS[..depth]);
        match self.rng.u8(..24) {
            0 => format!("2 * {iterator}"),
            1 => format!("{iterator} / 2"),
            2 => format!("{iterator} + {}", self.choose(&ITERATORS[..depth])),
            3 => format!("4 - {iterator}"),
            4 => "0".to_owned(),
            _ => format!("{iterator}{}", self.generate_offset()),
        }
    }

    fn generate_element(&mut self, depth: usize) -> String {
        let (array, rank) = self.choose(&ARRAYS);
        format!("{array}{}", (0..rank).map(|_| format!("[{}]", self.generate_subscript(depth))).join(""))
    }

    fn generate_expression(&mut self, depth: usize, height: usize) -> String {
        if height == 0 || self.is_one_in(3) {
            return match self.rng.u8(..16) {
                0 => "alpha".to_owned(),
                1 => self.choose(&ITERATORS[..depth]).to_owned(),
                2 => format!("Z[K[{}] & 7]", self.generate_subscript(depth)),
                3..7 if self.has_scalar => "s".to_owned(),
                _ => self.generate_element(depth),
            };
        }
        let (left, right) = (self.generate_expression(depth, height - 1), self.generate_expression(depth, height - 1));
        match self.rng.u8(..12) {
            0 => format!("max({left}, {right})"),
            1 => format!("select({left} < {right}, {left}, alpha)"),
            2 if self.is_float => format!("fma({left}, {right}, alpha)"),
            3 if self.is_float => format!("{}(abs({left} * alpha))", self.choose(&["sqrt", "log"])),
            3 => format!("({left} / ({right} & 7 | 1))"),
            _ => format!("({left} {} {right})", self.choose(&["+", "-", "*", "*"])),
        }
    }
}
