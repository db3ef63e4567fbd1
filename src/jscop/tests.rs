use super::*;
use crate::codegen::lower;
use crate::testing::{self, Experiment};
use crate::verify::verify;

const PRODUCT: &str = "for i in 0..n, j in 0..n { C[i][j] = 0.0; for k in 0..n: C[i][j] += A[i][k] * B[k][j] }";
const SUMS: &str = "for i in 0..n { s = 0.0; for j in 0..n: s += A[j][i]; B[i] = s }";

fn export_source(source: &str) -> (Scop, String) {
    let scop = testing::scop(source);
    let text = serde_json::to_string(&export::export_region(&scop, "loop0").unwrap()).unwrap();
    (scop, text)
}

/// Exports `source`, applies the replacements `edits` to the text, and imports it. Asserts that an accepted file
/// computes the same results.
fn import_edited(source: &str, edits: &[(&str, &str)]) -> Result<Plan, String> {
    let (scop, text) = export_source(source);
    let text = edits.iter().fold(text, |text, (old, new)| {
        assert!(text.contains(old), "no {old} in {text}");
        text.replace(old, new)
    });
    let result = parse_region(text.as_bytes()).and_then(|region| import::import_region(&scop, &region));
    let (changed, plan) = result.map_err(|error| error.0)?;
    let kernel = lower(&verify(&changed, plan.clone()).unwrap(), &crate::base::Target::AVX2).unwrap();
    for size in [1, 7] {
        let experiment = Experiment::new(&scop, &[("n", size)], 1).unwrap();
        experiment.check_plan(&changed, &plan).unwrap();
        experiment.check_kernel(&kernel).unwrap();
    }
    Ok(plan)
}

#[track_caller]
fn assert_rejected(source: &str, edits: &[(&str, &str)], expected: &str) {
    let message = import_edited(source, edits).unwrap_err();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn an_unchanged_file_gives_the_original_order() {
    for source in [PRODUCT, SUMS, "for i in 0..n: A[i] = B[i]; for i in 0..n: if A[i] > 1.0: C[2*i] = 0.0"] {
        assert_eq!(import_edited(source, &[]), Ok(Plan::original(&testing::scop(source))), "{source}");
    }
}

#[test]
fn a_schedule_may_split_interchange_tile_and_reverse() {
    let first = ("[0, i0, 0, i1, 0, 0, 0]", "[-1, p_0 - i0, i1]");
    let plan =
        import_edited(PRODUCT, &[first, ("[0, i0, 0, i1, 1, i2, 0]", "[0, floor(i0/4), i2, i0 mod 4, i1]")]).unwrap();
    assert_eq!(plan.root.statement_nodes().iter().map(|leaf| leaf.schedule.len()).collect::<Vec<_>>(), [2, 4]);
    assert_eq!(plan.root.statement_nodes()[1].schedule[0], crate::scop::AffineExpr::iterator(0).floor(4));
}

#[test]
fn tiles_may_be_written_as_polly_writes_them() {
    let tiled = "[1, o1, o2, i0 - 4o1, i1 - 4o2, i2] : -3 + i0 <= 4o1 <= i0 and -3 + i1 <= 4o2 <= i1";
    assert_eq!(
        import_edited(PRODUCT, &[("[0, i0, 0, i1, 1, i2, 0]", tiled)]).unwrap().root.statement_nodes()[1]
            .schedule
            .len(),
        5
    );
}

#[test]
fn a_schedule_may_have_pieces() {
    let pieces = "[1, i0, i1, i2] : i0 < 3; Stmt1[i0, i1, i2] -> [2, i1, i0, i2] : i0 >= 3";
    import_edited(PRODUCT, &[("[0, i0, 0, i1, 1, i2, 0]", pieces)]).unwrap();
}

#[test]
fn an_illegal_schedule_names_the_dependence() {
    let expected = "dependence on MemRef0 ('C'), by which Stmt1[0, 0, 0] must run before Stmt1[0, 0, 1]";
    assert_rejected(PRODUCT, &[("1, i2, 0]", "1, -i2, 0]")], expected);
    assert_rejected(PRODUCT, &[("[0, i0, 0, i1, 0, 0, 0]", "[1, i0, i1]")], "must run before Stmt1");
    assert_rejected(PRODUCT, &[("1, i2, 0]", "1, 0, 0]")], "have the same time");
}

#[test]
fn an_error_names_its_json_path() {
    let deep = format!("1, {}i2{}, 0]", "(".repeat(40), ")".repeat(40));
    for (old, new, expected) in [
        ("1, i2, 0]", "1, i2 *, 0]", "statements[1].schedule: '[p_0] -> { Stmt1"),
        ("1, i2, 0]", "1, i2, 0] } {", "is not valid here"),
        ("1, i2, 0]", "1, i2, 0] : i2 < 5", "statements[1].schedule: it leaves out instances"),
        ("1, i2, 0]", "1, i2, t] : t > 0", "more than one value"),
        ("1, i2, 0]", "1, 9999999999999 * i2, 0]", "over the limit"),
        ("1, i2, 0]", "1, 2^99999999999 * i2, 0]", "powers"),
        ("1, i2, 0]", &deep, "nests more than"),
        ("Stmt1[i0, i1, i2] -> [", "Stmt0[i0, i1, i2] -> [", "must start from Stmt1"),
        ("i2 < p_0", "i2 <= p_0", "statements[1].domain: it is not the domain"),
        ("p_0", "N", "context: the region has no parameter 'N'"),
        ("\"write\"", "\"read\"", "statements[0].accesses[0]: its kind must be 'write'"),
        ("MemRef1[", "Other[", "no array 'Other'"),
        ("\"double\"", "\"float\"", "arrays[0]"),
        ("\"schedule\"", "\"order\"", "missing field `schedule` at line 1"),
    ] {
        assert_rejected(PRODUCT, &[(old, new)], expected);
    }
}

#[test]
fn a_file_for_another_computation_is_refused() {
    let (_, text) = export_source(PRODUCT);
    let edited = testing::scop(&PRODUCT.replace("* B", "- B"));
    assert!(
        import::import_region(&edited, &parse_region(text.as_bytes()).unwrap())
            .unwrap_err()
            .0
            .contains("export it again")
    );
}

#[test]
fn a_narrower_context_becomes_an_assumption() {
    let (scop, text) = export_source(PRODUCT);
    let region = Region { context: "[p_0] -> { : p_0 mod 4 = 0 }".into(), ..parse_region(text.as_bytes()).unwrap() };
    let (changed, _) = import::import_region(&scop, &region).unwrap();
    assert_eq!([6, 8].map(|n| changed.build_context().rewrite(&|_| n.into()).is_true()), [false, true]);
}

const INTERCHANGE: [(&str, &str); 3] =
    [("[0, i0, 0, 0, 0]", "[0, i0]"), ("[0, i0, 1, i1, 0]", "[1, i1, i0]"), ("[0, i0, 2, 0, 0]", "[2, i0]")];

#[test]
fn expanding_a_scalar_permits_an_interchange() {
    assert_rejected(SUMS, &INTERCHANGE, "dependence on MemRef0 ('s')");
    let declared = ("\"arrays\":[", r#""arrays":[{"name":"T","sizes":["1024"],"type":"double"},"#);
    import_edited(SUMS, &[&INTERCHANGE[..], &[declared, ("MemRef0[]", "T[i0]")]].concat()).unwrap();
}

#[test]
fn a_scalar_may_be_mapped_to_the_element_that_receives_its_value() {
    import_edited(SUMS, &[&INTERCHANGE[..], &[("MemRef0[]", "MemRef2[i0]")]].concat()).unwrap();
}

#[test]
fn accesses_that_change_the_result_are_refused() {
    assert_rejected(SUMS, &[("MemRef1[i1, i0]", "MemRef1[i0, i1]")], "this read would get other values");
    assert_rejected(SUMS, &[("MemRef2[i0]", "MemRef2[i0 + 1]")], "would leave other values in MemRef2");
    assert_rejected(SUMS, &[("MemRef0[]", "MemRef2[0]")], "would leave other values in MemRef2");
    assert_rejected(SUMS, &[("MemRef0[]", "MemRef2[p_0]")], "would leave other values in MemRef2");
    let predicated = "for i in 0..n { s = A[i]; if s > 1.0: B[i] = s }";
    assert_rejected(predicated, &[("MemRef0[]", "MemRef2[i0]")], "it depends on data");
}

#[test]
fn each_symbol_has_a_distinct_valid_file_prefix() {
    assert_eq!(build_file_prefix("_Z3fooi"), "_Z3fooi___");
    assert!(
        !build_file_prefix("../a").contains('/')
            && build_file_prefix("é") != build_file_prefix("è")
            && build_file_prefix(&"x".repeat(999)).len() < 200
    );
}

#[test]
fn a_file_from_another_release_is_checked_without_its_fingerprint() {
    let version = concat!(env!("CARGO_PKG_VERSION"), ":");
    assert_rejected(PRODUCT, &[(version, &format!("{version}0"))], "have changed since it was exported");
    assert_eq!(import_edited(PRODUCT, &[(version, "0.0.1:")]), Ok(Plan::original(&testing::scop(PRODUCT))));
    assert_rejected(PRODUCT, &[(version, "0.0.1:"), ("0 <= i2", "1 <= i2")], "not the domain that the source has");
}

#[test]
fn each_store_of_a_statement_is_exported_and_imported() {
    let source = "for i in 0..n, j in 0..n: A[i][j], B[j + 1] = B[j], C[i][j]";
    let (_, text) = export_source(source);
    let kinds =
        parse_region(text.as_bytes()).unwrap().statements.remove(0).accesses.into_iter().map(|access| access.kind);
    assert_eq!(kinds.collect_vec(), ["read", "read", "write", "write"]);
    assert_eq!(import_edited(source, &[]), Ok(Plan::original(&testing::scop(source))));
    assert_rejected(source, &[("[0, i0, 0, i1, 0]", "[i0, -i1]")], "the schedule is illegal");
}
