//! Choosing code, and input that is odd or broken.

use std::fs;
use std::process::Stdio;

use hipstate_inspect::disasm::{self, Error, Form, Options, Rendered, Style, Wanted};
use proptest::prelude::*;
use serde_json::Value;

use crate::command::{assembled, assert_has, column, command, disasm, exits, fixture, functions};

const TOUR: &str = "examples/tour.hipfb";

#[test]
fn patterns_match_either_name() {
    let names = |pattern| {
        let found =
            functions(&mut command(fixture(TOUR), &["--target=gfx90a", "--kernel", pattern]));
        column(&Value::from(found), "name").to_string()
    };
    assert_eq!(names("_Z5sax"), r#"["_Z5saxpyifPKfPf"]"#);
    assert_eq!(names("sum<256>(float const*"), r#"["_Z3sumILi256EEvPKflPf"]"#);
    assert_eq!(names("ma*(Shape"), r#"["_Z10mandelbrot5ShapehdPh"]"#);
}

#[test]
fn nothing_to_show_is_a_finding() {
    exits(&mut command(fixture(TOUR), &["--kernel=absent"]), 1)
        .said(&["no function matches `absent`"]);
    exits(&mut command(fixture(TOUR), &["--target=gfx803"]), 1).said(&["no code for gfx803"]);
    exits(&mut command("/bin/sh", &[]), 1).said(&["no GPU code"]);
    exits(&mut command(fixture("saxpy"), &["--lines"]), 0).said(&["-gline-tables-only"]);
}

#[test]
fn what_cannot_be_read_is_named() {
    exits(&mut command(fixture("absent"), &[]), 2).said(&["absent"]);
    exits(&mut command(fixture("inputs/rdc.o"), &[]), 2).said(&["rdc.o", "bitcode"]);
    let finished =
        exits(&mut command(fixture("inputs/spirv.hipfb"), &[]), 0).said(&["skipped", "SPIR-V"]);
    assert_has(&finished.stdout, &["gfx942", "s_endpgm"]);
}

#[test]
fn version_2_starts_after_its_descriptor() {
    for function in functions(&mut command(fixture("inputs/v2.co"), &[])) {
        let text = column(&function["instructions"], "text").to_string();
        assert!(
            function["kernel"] == true
                && text.ends_with("\"s_endpgm\"]")
                && !text.contains(".long"),
            "{text}"
        );
    }
}

#[test]
fn unknown_words_are_data() {
    let listing = disasm(assembled("gfx90a", "s_nop 1\n.long 0xffffffff\ns_endpgm\n.byte 7"), &[]);
    let rows =
        "  0000:  s_nop 1\n  0004:  .long 0xffffffff\n  0008:  s_endpgm\n  000c:  .byte 0x07\n";
    assert!(listing.ends_with(rows), "{listing}");
}

#[test]
fn code_without_a_symbol_is_shown_and_padding_is_not() {
    let body =
        "s_endpgm\n.size f, 4\ns_nop 0\n.type g,@function\ng: s_endpgm\n.size g, 4\ns_barrier";
    let functions = Value::from(functions(&mut command(assembled("gfx90a", body), &[])));
    assert_eq!(column(&functions, "name").to_string(), r#"["f","g","code_at_c"]"#);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let mut command = command("/usr/lib/x86_64-linux-gnu/librocrand.so.1", &[]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, failure_persistence: None, ..Default::default() })]

    /// Every listing is free of control characters, and has its graph.
    #[test]
    fn damaged_code_is_read_or_refused(
        name in prop::sample::select(&["inputs/v2.co", "inputs/v4.co", "inputs/v5.co", "nvidia/first.ptx"][..]),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..60),
    ) {
        let mut bytes = fs::read(fixture(name)).unwrap();
        damage.into_iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = byte);
        let options = Options { encoding: true, lines: true, live: true, graph: true };
        let _ = disasm::disassemble::<Error>(&bytes, Wanted::All, options, Form::Whole, |it, _| {
            let Rendered::Whole(function) = it else { panic!("it is text") };
            assert!(!function.listing().contains(|c: char| c.is_control() && c != '\n'));
            function.draw("any", Style::Full).unwrap();
            Ok(())
        });
    }
}
