//! Single instructions against values worked out from the ISA manuals. `table.txt` has the rows.

use std::mem;

use amdgcn::{Family, Isa};
use executor::Fault;

use crate::device::{Device, assemble, engines, launch_one_wave};

const TABLE: &str = include_str!("table.txt");

/// The names that rows use for targets, with the wave size.
const TARGETS: [(&str, &str, bool); 16] = [
    ("803", "gfx803", true),
    ("900", "gfx900", true),
    ("906", "gfx906", true),
    ("908", "gfx908", true),
    ("90a", "gfx90a", true),
    ("942", "gfx942", true),
    ("950", "gfx950", true),
    ("1010", "gfx1011", false),
    ("1010w", "gfx1012", true),
    ("1030", "gfx1030", false),
    ("1030w", "gfx1030", true),
    ("1100", "gfx1100", false),
    ("1100w", "gfx1100", true),
    ("1150", "gfx1150", false),
    ("1200", "gfx1200", false),
    ("1200w", "gfx1201", true),
];

/// Each row for a target, as its line number, its text and its two parts.
fn rows(target: &str) -> Vec<(usize, &'static str, &'static str, &'static str)> {
    let (mut applies, mut is_left_out) = (false, false);
    let lines =
        TABLE.lines().zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let rows = lines.filter_map(|(line, number)| {
        if let Some(targets) = line.strip_prefix("on ") {
            applies = targets.split(' ').any(|name| name == target || name == "all");
            return None;
        } else if let Some(targets) = line.strip_prefix("but ") {
            is_left_out = targets.split(' ').any(|name| name == target);
            return None;
        }
        let (steps, results) = line.split_once(" => ").expect(line);
        (!mem::take(&mut is_left_out) && applies).then_some((number, line, steps, results))
    });
    rows.collect()
}

/// A program that runs the steps, and writes each result and what it should be from byte 2048 on.
fn program(steps: &str, results: &str) -> String {
    let mut lines = vec!["s_mov_b64 s[90:91], s[0:1]".to_string(), "s_mov_b32 m0, -1".into()];
    for step in steps.split("; ") {
        if !step.contains('=') {
            lines.push(step.into());
            continue;
        }
        for (register, value) in step.split(' ').map(|it| it.split_once('=').expect(step)) {
            let unit =
                if register.starts_with('v') && !register.starts_with("vcc") { 'v' } else { 's' };
            lines.push(format!("{unit}_mov_b32 {register}, {value}"));
        }
    }
    let results: Vec<_> = results.split(' ').filter_map(|it| it.split_once('=')).collect();
    for (index, (place, _)) in results.iter().enumerate() {
        let (register, lane) = place.split_once('@').unwrap_or((place, "0"));
        lines.push(match register {
            "scc" => format!("s_cselect_b32 s{}, 1, 0", 70 + index),
            _ if register.starts_with('v') && !register.starts_with("vcc") => {
                format!("v_readlane_b32 s{}, {register}, {lane}", 70 + index)
            }
            _ => format!("s_mov_b32 s{}, {register}", 70 + index),
        });
    }
    lines.push("s_mov_b32 exec_lo, 1\ns_add_u32 s90, s90, 2040".into());
    for (index, (_, value)) in results.iter().enumerate() {
        lines.push(format!("v_mov_b32 v102, s{}\nv_mov_b32 v103, {value}", 70 + index));
        lines.push("s_add_u32 s90, s90, 8\nv_mov_b32 v100, s90\nv_mov_b32 v101, s91".into());
        lines.push("flat_store_dwordx2 v[100:101], v[102:103]".into());
    }
    lines.join("\n") + "\ns_endpgm"
}

/// Steps in a target's own spelling: of an atomic that returns, and of a buffer's constant offset.
fn spelt(isa: Isa, steps: &str) -> String {
    let each = steps.split("; ").map(|step| match isa.family() {
        _ if step.starts_with("s_") => step.into(),
        Family::Gfx942 | Family::Gfx950 => step.replace(" glc", " sc0"),
        Family::Gfx1200 => {
            let step = step.replace(" glc", " th:TH_ATOMIC_RETURN");
            let Some((start, rest)) = step.rsplit_once("], ") else { return step };
            let (offset, flags) = rest.split_once(' ').unwrap_or((rest, ""));
            match step.starts_with("buffer_") {
                true => format!("s89={offset}; {start}], s89 {flags}"),
                false => step,
            }
        }
        _ => step.into(),
    });
    each.collect::<Vec<_>>().join("; ")
}

fn judge(results: &str, outcome: Result<&[u32], Fault>) -> Result<(), String> {
    match (results.strip_prefix("fault: "), outcome) {
        (Some(text), Err(fault)) if fault.to_string().contains(text) => Ok(()),
        (_, Err(fault)) => Err(fault.to_string()),
        (Some(_), Ok(_)) => Err("no fault".into()),
        (None, Ok(words)) => {
            let pairs = words[512..].as_chunks().0.iter().zip(results.split(' '));
            let wrong = pairs.filter(|&(&[got, want], _)| got != want || got == UNWRITTEN);
            let wrong: Vec<_> = wrong.map(|([got, _], it)| format!("{got:#x} for {it}")).collect();
            if wrong.is_empty() { Ok(()) } else { Err(wrong.join(", ")) }
        }
    }
}

const UNWRITTEN: u32 = 0xdead_dead;

#[test]
fn instructions_give_what_the_manuals_say() {
    let mut failures = Vec::new();
    for (name, processor, wave64) in TARGETS {
        let (isa, rows) = (Isa::from_name(processor).unwrap(), rows(name));
        let sources: Vec<_> = rows.iter().map(|row| program(&spelt(isa, row.2), row.3)).collect();
        for ((number, line, _, results), code) in rows.iter().zip(assemble(isa, wave64, &sources)) {
            let failure = engines().flat_map(|it| [it, it.observed()]).find_map(|engine| {
                let mut device = Device::default();
                let memory = (0..512).chain([UNWRITTEN; 512]).collect();
                let outcome = launch_one_wave(&mut device, isa, wave64, engine, &code, memory);
                let wrong = judge(results, outcome).err()?;
                Some(format!("table.txt:{number} on {name} with {engine:?}: {wrong}\n  {line}"))
            });
            failures.extend(failure);
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
