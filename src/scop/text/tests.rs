use crate::testing::scop;

#[test]
fn a_statement_prints_its_body_and_then_its_stores() {
    let text = scop("i64 K; for i in 0..n: if B[i] > 1.5: A[i + 1], C[K[i]] = B[i], 2").to_string();
    let expected = "  statement S0 in (L0) {
    domain 0 <= i < n
    v0: double = read B[i]
    v1: double = 1.5
    v2: i1 = fogt(v0, v1)
    v3: double = read B[i] if v2
";
    assert!(text.contains(expected), "{text}");
    let stores: Vec<_> = text.lines().filter_map(|line| line.trim().strip_prefix("write ")).collect();
    assert!(
        matches!(stores[..], [first, second] if first.starts_with("A[i + 1] = v") && second.starts_with("C[v")),
        "{text}"
    );
    assert!(stores.iter().all(|store| store.ends_with(" if v2")), "{text}");
}

#[test]
fn an_ambiguous_name_prints_as_its_id() {
    let mut scop = scop("for i in 0..n: A[i], B[i], C[i], D[i] = 1, 1, 1, 1");
    for (array, name) in scop.arrays.values_mut().zip(["x", "x", "p0", "a b"]) {
        array.name = name.to_owned();
    }
    let text = scop.to_string();
    assert!(
        text.contains("write x[i] = v0\n    write A1[i] = v0\n    write A2[i] = v0\n    write A3[i] = v0\n"),
        "{text}"
    );
}
