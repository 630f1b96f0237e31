//! The command's own JSON writer and the reader of metadata, against serde's.

use hipstate::inspect::{Binary, Detail};
use serde_json::json;
use test_support::forge;

use crate::command::{fixtures, hipstate, nvidia_fixtures, saved, text};

#[test]
fn a_listing_is_its_report_as_serde_writes_it() {
    let kernel = |index: usize| {
        let name = format!("k{index}{}", ["", "\"", "\\", "\n"][index % 4]);
        let args = [json!({".offset": index, ".size": 8, ".value_kind": "by_value"})];
        json!({".name": name, ".symbol": "k.kd", ".args": args})
    };
    let many = json!({"amdhsa.kernels": (0..20_000).map(kernel).collect::<Vec<_>>()});
    let many = saved(&forge::with_msgpack(&rmp_serde::to_vec(&many).unwrap()));
    let mut compared = 0;
    for file in [fixtures(), nvidia_fixtures(), vec![many.path().into()]].concat() {
        let bytes = std::fs::read(&file).unwrap();
        let Ok(report) = Binary::parse(&bytes).and_then(|it| it.report(None, Detail::Kernels))
        else {
            continue;
        };
        if report.kpack.is_empty() {
            let keys = &serde_json::to_string(&report).unwrap()[1..];
            let printed =
                hipstate(&["inspect", "--kernels", "--json", "--no-libraries", text(&file)], 0);
            assert!(
                printed.stdout == format!("{{\"schema\":1,\"file\":{},{keys}\n", json!(file)),
                "{file:?}"
            );
            compared += 1;
        }
    }
    assert!(compared > 20, "{compared}");
}

#[test]
fn metadata_may_hold_any_messagepack_under_other_keys() {
    let numbers = json!([
        null,
        true,
        1,
        200,
        60_000,
        1 << 20,
        1_u64 << 40,
        -1,
        -100,
        -1000,
        -100_000,
        -(1_i64 << 40),
        0.1
    ]);
    let long = [20, 200, 60_000, 70_000].map(|length| {
        let map: serde_json::Map<_, _> =
            (0..length).map(|key| (key.to_string(), json!(0))).collect();
        json!(["x".repeat(length), vec![0; length], map])
    });
    let mut values = vec![rmp_serde::to_vec(&json!([numbers, long])).unwrap()];
    // What JSON has no form for: an f32, binaries and extensions.
    let others: [&[u8]; 6] = [
        b"\xca1234",
        b"\xc4\x011",
        b"\xc6\0\0\0\x011",
        b"\xd4t1",
        b"\xd7t12345678",
        b"\xc8\0\x02t12",
    ];
    values.extend(others.map(Vec::from));
    for value in values {
        let known = b"\xa5.name\xa1k\xa7.symbol\xa1k\xab.vgpr_count\xd1\x01\x02";
        let code = forge::with_msgpack(
            &[b"\x81\xaeamdhsa.kernels\x91\x84\xa1x", &value[..], known].concat(),
        );
        let kernels =
            Binary::parse(&code).unwrap().report(None, Detail::Kernels).unwrap().kernels.unwrap();
        assert_eq!((&*kernels[0].name, kernels[0].vgprs), ("k", 258));
    }
}
