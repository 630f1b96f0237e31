//! Life ranges of AMD code: worked out line by line, and against what the compiler allocated.

use std::fs;

use hipstate::inspect::{Binary, Detail};
use serde_json::{Value, json};

use crate::command::{assembled, assert_has, column, command, disasm, fixture, functions};

/// Each row is an instruction and, between bars, the marks that it should have for `file`.
#[track_caller]
fn assert_marks(processor: &str, file: &str, rows: &str) -> Value {
    let (code, marks): (Vec<_>, Vec<_>) =
        rows.trim().lines().map(|row| row.split_once(" |").unwrap()).unzip();
    let function =
        functions(&mut command(assembled(processor, &code.join("\n")), &["--live"])).remove(0);
    let files = column(&function["registers"], "name");
    let index = files.as_array().unwrap().iter().position(|name| name == file).unwrap();
    assert_eq!(function["instructions"].as_array().unwrap().len(), marks.len());
    for (instruction, marks) in function["instructions"].as_array().unwrap().iter().zip(marks) {
        let marks = marks.trim_end_matches(['|', ' ']);
        let expected = json!({"marks": marks, "pressure": marks.replace(' ', "").len()});
        assert_eq!(instruction["live"][index], expected, "{}", instruction["text"]);
    }
    function["registers"][index].clone()
}

#[test]
fn a_value_lives_around_a_loop() {
    let file = assert_marks(
        "gfx90a",
        "v",
        "       v_mov_b32 v1, 0                   |:^  |
        top:    v_add_f32 v2, v0, v0              |v:^ |
                v_fmac_f32 v1, v2, v2             |:xv |
                s_cbranch_scc1 top                |::  |
                v_mov_b32 v2, 0                   | :^ |
                ds_write_b32 v2, v1               | vv |
                s_endpgm                          |    |",
    );
    let ranges = json!([[[0, 3]], [[0, 5]], [[1, 2], [4, 5]]]);
    assert_eq!(file, json!({"name": "v", "peak": 3, "ranges": ranges}));
}

#[test]
fn idle_lanes_keep_their_value() {
    assert_marks(
        "gfx90a",
        "v",
        "v_mov_b32 v0, 0                  |^ |
         s_and_saveexec_b64 s[0:1], vcc   |: |
         v_mov_b32 v0, 1                  |^ |
         s_or_b64 exec, exec, s[0:1]      |: |
         v_mov_b32 v1, v0                 |v^|",
    );
}

#[test]
fn memory_instructions() {
    for processor in ["gfx90a", "gfx1030"] {
        assert_marks(
            processor,
            "v",
            "global_load_dword v2, v[0:1], off               |vv^ |
             global_load_short_d16_hi v2, v[0:1], off        |vvx |
             global_atomic_add v3, v[0:1], v2, off glc       |vvv^|
             global_atomic_add v[0:1], v3, off               |vv v|
             buffer_load_dword v2, v0, s[0:3], 0 offen       |v ^ |
             buffer_atomic_add v2, v0, s[0:3], 0 offen glc   |v x |
             buffer_atomic_add v2, v0, s[0:3], 0 offen       |v v |
             buffer_store_dword v2, off, s[0:3], 0           |: v |
             ds_read2_b32 v[2:3], v0 offset1:1               |v ^^|",
        );
    }
    assert_marks(
        "gfx1201",
        "v",
        "global_load_b64 v[2:3], v0, s[0:1]                                      |v ^^|
         global_atomic_add_u32 v1, v0, v2, s[0:1] th:TH_ATOMIC_RETURN            |v^v:|
         buffer_atomic_add_u32 v1, off, s[0:3], null th:TH_ATOMIC_RETURN         |:x :|
         scratch_store_b32 v0, v3, off                                           |v  v|",
    );
}

#[test]
fn arithmetic() {
    assert_marks(
        "gfx1100",
        "v",
        "v_dual_mov_b32 v2, v0 :: v_dual_fmac_f32 v1, v1, v1   |vx^ |
         v_cmpx_lt_f32 v1, v2                                  |:vv |
         v_cmpx_lt_f32_e64 v1, v2                              |:vv |
         v_swap_b32 v0, v1                                     |xx: |
         v_mov_b32_dpp v2, v0 row_shr:1                        |v x |
         v_mov_b32_dpp v3, v2 row_shr:1 bound_ctrl:1           |  v^|
         v_writelane_b32 v3, s0, 1                             |   x|",
    );
    assert_marks(
        "gfx90a",
        "s",
        "s_load_dwordx2 s[2:3], s[0:1], 0                  |vv^^|
         v_cmp_lt_f32 s[0:1], v0, v1                       |^^::|
         v_addc_co_u32 v0, s[2:3], v0, v1, s[2:3]          |::xx|
         s_cmpk_eq_u32 s2, 5                               |::v |
         s_addk_i32 s0, 5                                  |x:  |
         v_readfirstlane_b32 s2, v0                        |::^ |
         s_cmp_eq_u64 s[0:1], 0                            |vv  |",
    );
    assert_marks(
        "gfx942",
        "a",
        "v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v1, 0        |^^^^|
         v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v1, a[0:3]   |xxxx|
         v_accvgpr_read_b32 v0, a1                         | v  |",
    );
}

#[test]
fn the_listing_has_a_ruler() {
    let listing = disasm(assembled("gfx90a", "v_mov_b32 v11, v0\nv_mov_b32 v1, v11"), &["--live"]);
    let ruler = ["//               11 |\n", "//   v 012345678901 |\n"];
    assert_has(
        &listing,
        &[ruler[0], ruler[1], "v11, v0 //   2 v          ^ |\n", "at once: 2 v\n"],
    );
}

/// Code that a compiler made reads nothing that it has not set, and wastes few of its registers.
#[test]
fn pressure_is_near_what_the_compiler_allocated() {
    let rocrand = std::path::PathBuf::from("/usr/lib/x86_64-linux-gnu/librocrand.so.1");
    for (file, target) in [(fixture("examples/tour.hipfb"), "gfx1201"), (rocrand, "gfx906")] {
        let bytes = fs::read(&file).unwrap();
        let report =
            Binary::parse(&bytes).unwrap().report(Some(&target.parse().unwrap()), Detail::Kernels);
        let functions = functions(&mut command(&file, &["--live", "--target", target]));
        let (mut live, mut allocated) = (0, 0);
        for kernel in report.unwrap().kernels.unwrap() {
            let function = functions.iter().find(|it| it["name"] == *kernel.name).unwrap();
            let (vector, first) =
                (&function["registers"][0], &function["instructions"][0]["live"][0]);
            let marks = first["marks"].as_str().unwrap();
            assert!(marks.chars().skip(3).all(|mark| " ^".contains(mark)), "{}", kernel.name);
            assert!(vector["ranges"].as_array().unwrap().len() <= kernel.vgprs as usize);
            live += vector["peak"].as_u64().unwrap();
            allocated += u64::from(kernel.vgprs);
        }
        assert!(live * 100 > allocated * 85, "{live} of {allocated}");
    }
}
