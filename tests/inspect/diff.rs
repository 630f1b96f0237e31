//! `hipstate diff`, with and without findings.

use serde_json::json;

use crate::command::{assert_has, bytes, column, hipstate, json, saved, text};

const REVISIONS: [&str; 3] = ["diff", "inputs/old.hipfb", "inputs/new.hipfb"];

#[test]
fn each_change_in_the_source_is_found() {
    let diff = json(&REVISIONS, 1);
    assert_eq!(diff["different"], true);
    assert_eq!(diff["removed_targets"], json!(["gfx906"]));
    assert_eq!(diff["added_targets"], json!(["gfx1030"]));
    assert_eq!(column(&diff["removed_kernels"], "name"), json!(["retired"]));
    assert_eq!(column(&diff["added_kernels"], "name"), json!(["fresh"]));
    let changed = &diff["changed_kernels"];
    assert_eq!(column(changed, "name"), json!(["_Z4blurPVf", "_Z4tilePf", "gather"]));
    assert_eq!(column(changed, "began_to_spill"), json!([true, false, false]));
    assert_eq!(changed[1]["changes"][0], json!({"field": "lds_bytes", "old": 1024, "new": 32768}));
}

#[test]
fn the_text_names_old_and_new_values() {
    let parts = [
        "- target gfx906\n+ target gfx1030\n",
        "~ gfx90a blur(float volatile*) began to spill\n",
        "vgpr_spills: 0 -> 2\n",
        "argument 1: 4+4 by_value -> 8+8 by_value\n",
        "code_bytes: ",
        "1 kernel removed, 1 added, 3 changed; 1 began to spill\n",
    ];
    assert_has(&hipstate(&REVISIONS, 1).stdout, &parts);
    let back = hipstate(&["diff", REVISIONS[2], REVISIONS[1]], 1).stdout;
    assert!(!back.contains("began to spill"), "{back}");
}

#[test]
fn packaging_and_the_order_of_linking_are_no_difference() {
    let same = |old: &str, new: &str| {
        assert_eq!(hipstate(&["diff", old, new], 0).stdout, "no differences\n");
        assert_eq!(json(&["diff", old, new], 0)["different"], false);
    };
    same("inputs/libtwins.so", "inputs/libtwins.a");
    same("inputs/object.o", "inputs/bundle.hipfb");
    let [old, new] = [REVISIONS[1], REVISIONS[2]].map(bytes);
    same(text(&saved(&[&old[..], &new].concat())), text(&saved(&[new, old].concat())));
}

#[test]
fn a_change_to_the_second_of_two_namesakes_is_found() {
    let [old, new] = [REVISIONS[1], REVISIONS[2]].map(bytes);
    let [before, after] = [&old, &new].map(|second| saved(&[&old[..], second].concat()));
    let printed = hipstate(&["diff", text(&before), text(&after)], 1).stdout;
    assert_has(&printed, &["1 began to spill"]);
}

#[test]
fn what_cannot_be_compared_is_said() {
    hipstate(&["diff", "inputs/rdc.o", "inputs/rdc.o"], 0).said(&["(bitcode) is not compared"]);
    hipstate(&["diff", "inputs/libsplit.so", "saxpy"], 1).said(&["kpack"]);
    hipstate(&["diff", "saxpy", "missing"], 2).said(&["missing"]);
}
