//! Counts against a kernel that is written out, and the trace.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;
use test_support::{hipcc, run};

use crate::{LINES, built, checked, place};

/// The kernel's instructions for one wave: those in its source, and the compiler's load of the
/// argument, wait and end.
const INSTRUCTIONS: u64 = 4 + 10 * 4 + 3 + 3;
const WAVES: u64 = 5;

fn program() -> PathBuf {
    built(hipcc(&["gfx90a"]).args([LINES]), "counted")
}

/// The words of the first row that ends with `name`, under the heading that has `heading`.
fn row<'a>(report: &'a str, heading: &str, name: &str) -> Vec<&'a str> {
    let mut rows = report.lines().skip_while(|line| !line.contains(heading));
    rows.find(|line| line.ends_with(name)).expect(report).split_whitespace().collect()
}

/// Enough launches that the loop is compiled on the way.
#[test]
fn counts_equal_those_of_the_code() {
    let report =
        run(checked(&["--profile"], "gfx90a", program()).args(["counted", "100"])).passed();
    let (report, waves) = (report.said(&["not a GPU's"]).stderr, 100 * WAVES);
    assert_eq!(row(&report, "MEAN", "counted(int*)")[0], "100");
    // 2 vector instructions have 64 lanes, and 11 have 16: 304 of 832.
    let [all, vector, read, written] =
        [INSTRUCTIONS, 13, 8 + 64 * 4, 16 * 4].map(|it| (it * waves).to_string());
    assert_eq!(
        row(&report, "UTILISATION", "counted(int*)")[..8],
        [&all, &vector, "36.5%", &read, &written, "0", "0", "0"]
    );
    let hottest = report.lines().skip_while(|line| !line.contains("HOTTEST")).nth(1).unwrap();
    assert_eq!(
        row(hottest, "", &place("counted", "loop"))[..2],
        [&(40 * waves).to_string(), "80.0%"]
    );
    for (copy, bytes) in [("host to device", "256"), ("device to host", "256"), ("fill", "100")] {
        let row = row(&report, "COPY", copy);
        assert_eq!([row[0], row[5]], ["1", bytes]);
    }
    assert_eq!(row(&report, "LOADED", "/counted")[0], "1");
}

#[test]
fn the_trace_has_each_span_in_order() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("a \"trace\".json");
    let options = ["--profile", "--sanitize", "--trace", file.to_str().unwrap()];
    run(checked(&options, "gfx90a", program()).args(["counted", "2"]));
    let trace: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let spans = Vec::from_iter(events.iter().filter(|it| it["ph"] == "X"));
    assert_eq!(
        Vec::from_iter(spans.iter().map(|it| &it["cat"])),
        ["copy", "load", "kernel", "kernel", "copy", "copy"]
    );
    let number = |span: &Value, key: &str| span[key].as_f64().unwrap();
    for pair in spans.windows(2) {
        assert!(number(pair[0], "dur") > 0.0);
        assert!(number(pair[0], "ts") + number(pair[0], "dur") <= number(pair[1], "ts"));
        assert!(events.iter().any(|it| it["ph"] == "M" && it["tid"] == pair[0]["tid"]));
    }
    let (name, args) = (&spans[2]["name"], &spans[2]["args"]);
    assert_eq!(
        json!([name, args["grid"], args["instructions"]]),
        json!(["counted(int*)", [320, 1, 1], WAVES * INSTRUCTIONS])
    );
}

#[test]
fn a_trace_is_valid_without_kernels_and_a_bad_path_stops_the_run() {
    let folder = TempDir::new().unwrap();
    let traced =
        |file: &str| run(checked(&["--trace", file], "gfx90a", "echo").current_dir(&folder));
    assert_eq!(traced("empty.json").succeeded().stderr, "");
    let trace: Value =
        serde_json::from_slice(&fs::read(folder.path().join("empty.json")).unwrap()).unwrap();
    assert_eq!(trace["traceEvents"], json!([]));
    let refused = traced("missing/trace.json").said(&["cannot write missing/trace.json"]);
    assert_eq!((refused.status.code(), &*refused.stdout), (Some(2), ""));
}
