//! Blocks, loops, calls and source lines of AMD code, and the graphs that show them.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use test_support::run;

use crate::command::{assembled, assert_has, column, command, disasm, exits, fixture, functions};

const TOUR: &str = "examples/tour.hipfb";

/// The depths of the loops that `tour.cu` writes in each kernel.
#[track_caller]
pub(crate) fn assert_loops_of_the_tour(functions: &[Value], targets: usize) {
    let kernels: Vec<_> = functions.iter().filter(|function| function["kernel"] == true).collect();
    assert_eq!(kernels.len(), 4 * targets);
    for kernel in kernels {
        let depths = match kernel["demangled"].as_str().unwrap().split(['(', '<']).next().unwrap() {
            "saxpy" => json!([]),
            "mandelbrot" => json!([1, 2]),
            "void sum" => json!([1, 1]),
            _ => json!([1]),
        };
        assert_eq!(
            column(&kernel["loops"], "depth"),
            depths,
            "{} {}",
            kernel["name"],
            kernel["target"]
        );
    }
}

/// Whether an instruction comes from `square`, inlined in `mandelbrot`.
pub(crate) fn has_inlined_square(function: &Value) -> bool {
    let mut sources =
        function["instructions"].as_array().unwrap().iter().filter_map(|it| it.get("source"));
    sources.any(|frames| column(frames, "line") == json!([8, 26]))
}

#[test]
fn compiled_loops() {
    assert_loops_of_the_tour(&functions(&mut command(fixture(TOUR), &[])), 5);
}

const NEST: &str = "
        s_mov_b32 s0, 0
outer:  s_mov_b32 s1, 0
inner:  s_add_u32 s1, s1, 1
        s_cbranch_scc1 inner
        s_cbranch_vccz done
        s_branch outer
done:   s_endpgm";

#[test]
fn written_loops() {
    let function = functions(&mut command(assembled("gfx90a", NEST), &[])).remove(0);
    assert_eq!(column(&function["blocks"], "start"), json!([0, 1, 2, 4, 5, 6]));
    assert_eq!(
        column(&function["blocks"], "successors"),
        json!([[1], [2], [2, 3], [5, 4], [1], []])
    );
    assert_eq!(column(&function["blocks"], "loop"), json!([null, 0, 1, 0, 0, null]));
    let loops =
        json!([{"header": 1, "parent": null, "depth": 1}, {"header": 2, "parent": 0, "depth": 2}]);
    assert_eq!(function["loops"], loops);
}

#[test]
fn a_long_jump_is_an_edge() {
    let body = "
top:    s_cbranch_scc0 done
        s_getpc_b64 s[4:5]
here:   s_add_u32 s4, s4, (top - here) & 0xffffffff
        s_addc_u32 s5, s5, -1
        s_setpc_b64 s[4:5]
done:   s_setpc_b64 s[30:31]";
    for (processor, padding) in [("gfx90a", 0), ("gfx1201", 100)] {
        let body = body.replace("top:", &format!("top: .fill {padding}, 4, 0xbf800000\n"));
        let function = functions(&mut command(assembled(processor, &body), &[])).remove(0);
        assert_eq!(column(&function["blocks"], "successors"), json!([[2, 1], [0], []]));
    }
}

#[test]
fn calls_name_their_functions() {
    for function in functions(&mut command(fixture(TOUR), &["--kernel", "sum<256>"])) {
        let callees = column(&function["instructions"], "callee");
        assert!(
            callees.as_array().unwrap().contains(&json!("_Z6softenf")),
            "{}",
            function["target"]
        );
    }
}

#[test]
fn lines_are_those_of_llvm_symbolizer() {
    let folder = tempfile::tempdir().unwrap();
    let mut extract = Command::new(crate::command::HIPSTATE);
    extract.args(["extract", "--target=gfx942", "-o"]).arg(folder.path()).arg(fixture(TOUR));
    let object = run(&mut extract).succeeded().stdout.trim().to_string();
    let functions = functions(&mut command(&object, &["--lines"]));
    assert!(functions.iter().any(has_inlined_square));

    let instructions: Vec<_> =
        functions.iter().flat_map(|it| it["instructions"].as_array().unwrap()).collect();
    let mut symbolizer = Command::new("llvm-symbolizer-22");
    symbolizer.args(["--output-style=JSON", "--obj", &object]);
    symbolizer
        .args(instructions.iter().map(|it| format!("{:#x}", it["address"].as_u64().unwrap())));
    let answers: Vec<Value> =
        serde_json::from_str(&run(&mut symbolizer).succeeded().stdout).unwrap();
    assert_eq!(answers.len(), instructions.len());
    for (ours, theirs) in instructions.iter().zip(answers) {
        assert_eq!(column(&ours["source"], "line"), column(&theirs["Symbol"], "Line"), "{ours}");
    }
    let listing = disasm(&object, &["--lines", "--kernel", "mandelbrot"]);
    assert_has(&listing, &["tour.cu:8 in square\n  //   inlined at ./tour.cu:26 in mandelbrot\n"]);
}

fn saved(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

/// The text in an XML document, as libxml2 reads it.
fn text_of(svg: &str) -> String {
    let file = saved(svg);
    run(Command::new("xmllint").args(["--nonet", "--xpath", "string(/)"]).arg(file.path()))
        .succeeded()
        .stdout
}

#[test]
fn graphviz_reads_the_graph() {
    let dot = saved(&disasm(assembled("gfx90a", NEST), &["--cfg", "dot"]));
    let plain = run(Command::new("dot").arg("-Tplain").arg(dot.path())).succeeded().stdout;
    let edges = plain.lines().filter_map(|line| Some(&line.strip_prefix("edge ")?[..5]));
    let mut edges: Vec<_> = edges.collect();
    edges.sort_unstable();
    assert_eq!(edges, ["b0 b1", "b1 b2", "b2 b2", "b2 b3", "b3 b4", "b3 b5", "b4 b1"]);
}

/// The whole numbers after `start` in each line that begins with `element`.
fn numbers(svg: &str, element: &str, start: &str) -> Vec<Vec<u32>> {
    let lines = svg.lines().filter(|line| line.starts_with(element)).map(|line| {
        let rest = line.split_once(start).unwrap().1.split_once(" fill=").unwrap().0;
        rest.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect()
    });
    lines.collect()
}

/// Each block's corner and size.
fn boxes(svg: &str) -> Vec<Vec<u32>> {
    numbers(svg, "<g class=\"block", "translate")
}

#[test]
fn in_a_tangled_graph_edges_join_their_blocks_and_cross_none() {
    // Near and far, both ways, and often to one exit.
    let block = |index: usize| {
        let mixed = index.wrapping_mul(0x9e37_79b9) >> 12;
        let target =
            [300, mixed % 300, index + mixed % 9, index.saturating_sub(mixed % 5)][mixed / 7 % 4];
        let jump = if index % 11 == 3 { "s_branch" } else { "s_cbranch_scc0" };
        format!("b{index}: {}{jump} b{}\n", "s_nop 0\n".repeat(mixed % 6), target.min(300))
    };
    let source = (0..300).map(block).collect::<String>() + "b300: s_endpgm";
    let svg = disasm(assembled("gfx90a", &source), &["--cfg", "svg"]);
    let (boxes, edges) = (boxes(&svg), numbers(&svg, "<path class=\"edge", "data-from"));
    assert!(boxes.len() > 250 && edges.len() > 450, "{} {}", boxes.len(), edges.len());
    let covers = |block: &[u32], low: [u32; 2], high: [u32; 2]| {
        (0..2).all(|axis| block[axis] < high[axis] && low[axis] < block[axis] + block[axis + 2])
    };
    for block in &boxes {
        let (low, high) = ([block[0], block[1]], [block[0] + block[2], block[1] + block[3]]);
        assert_eq!(boxes.iter().filter(|other| covers(other, low, high)).count(), 1, "{block:?}");
    }
    for edge in edges.iter().filter(|edge| edge[0] != edge[1]) {
        let points: Vec<_> = edge[2..].as_chunks::<2>().0.iter().step_by(3).collect();
        for (block, &[x, y]) in [(edge[0], points[0]), (edge[1], points[points.len() - 1])] {
            assert!(covers(&boxes[block as usize], [x, y - 1], [x, y + 1]), "{edge:?}");
        }
        // A curve stays between its ends. Coordinates are rounded.
        for [a, b] in points.array_windows() {
            let (low, high) =
                ([a[0].min(b[0]), a[1].min(b[1]) + 1], [a[0].max(b[0]), a[1].max(b[1]) - 1]);
            assert!(!boxes.iter().any(|block| covers(block, low, high)), "{edge:?}");
        }
    }
}

#[test]
fn drawn_blocks_run_downwards_and_do_not_overlap() {
    let svg = disasm(assembled("gfx90a", NEST), &["--cfg", "svg"]);
    assert_has(&text_of(&svg), &["BB2 (loop, depth 2)", "s_add_u32 s1, s1, 1"]);
    assert_eq!((svg.matches("\"edge ").count(), svg.matches("\"edge back\"").count()), (7, 2));
    let boxes = boxes(&svg);
    let precedes =
        |a: usize, b: usize, axis: usize| boxes[a][axis] + boxes[a][axis + 2] < boxes[b][axis];
    assert!((0..4).all(|block| precedes(block, block + 1, 1)), "{boxes:?}");
    assert!(precedes(4, 5, 0) || precedes(5, 4, 0), "{boxes:?}");
}

#[test]
fn a_name_stays_text_in_graphs() {
    let name = "<script>&amp;]}; x -> y";
    let object =
        assembled("gfx90a", &format!("s_nop 0\n.type \"{name}\",@function\n\"{name}\": s_endpgm"));
    let mut bytes = fs::read(&object).unwrap();
    let at = bytes.windows(8).position(|it| it == b"; x -> y").unwrap();
    bytes[at..at + 4].copy_from_slice(b"\"\\N\x1b");
    fs::write(&object, bytes).unwrap();
    let shown = r#"<script>&amp;]}"\N\u{1b}-> y"#;

    assert_has(&disasm(&object, &[]), &[shown]);
    assert_has(&text_of(&disasm(&object, &["--cfg", "svg"])), &[shown]);
    let dot = saved(&disasm(&object, &["--cfg", "dot", "--kernel", "script"]));
    let drawn = run(Command::new("dot").arg("-Tsvg").arg(dot.path())).succeeded().stdout;
    assert_has(&text_of(&drawn), &[shown]);
}

#[test]
fn thousands_of_early_exits_are_drawn_in_a_narrow_strip() {
    let object =
        assembled("gfx90a", ".rept 3000\ns_cbranch_scc0 done\n.endr\ns_nop 0\ndone: s_endpgm");
    let svg = disasm(&object, &["--cfg", "svg"]);
    assert_eq!(svg.matches("\"edge ").count(), 6001);
    assert!(boxes(&svg).iter().all(|block| block[0] < 400));
}

#[test]
fn a_graph_past_the_limit_is_refused_but_has_dot() {
    let opening = (0..1500).map(|level| format!("s_cbranch_scc0 end{level}\n"));
    let closing = (0..1500).rev().map(|level| format!("s_nop 0\nend{level}:\n"));
    let object = assembled("gfx90a", &(opening.chain(closing).collect::<String>() + "s_endpgm"));
    exits(&mut command(&object, &["--cfg", "svg"]), 2).said(&["3001 blocks", "Graphviz"]);
    assert_eq!(disasm(&object, &["--cfg", "dot"]).matches(" -> ").count(), 4500);
}
