//! What the server answers, and what it refuses.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;

use hipstate::FormatError;
use hipstate::inspect::{Binary, Detail};
use test_support::run;

use crate::HIPSTATE;
use test_support::server::{at, fixture, serve};

#[test]
fn it_listens_on_loopback_only() {
    let server = serve(&[]);
    let sockets =
        ["tcp", "tcp6"].map(|it| fs::read_to_string(format!("/proc/net/{it}")).unwrap_or_default());
    let rows =
        sockets.iter().flat_map(|table| table.lines()).map(|row| row.split_whitespace().collect());
    let port = format!(":{:04X}", server.port);
    let listening =
        rows.filter(|row: &Vec<_>| row[3] == "0A").filter_map(|row| row[1].strip_suffix(&port));
    assert_eq!(listening.collect::<Vec<_>>(), ["0100007F"]);
}

#[test]
fn foreign_hosts_and_origins_are_refused() {
    let server = serve(&[]);
    for (headers, status) in [
        ("Host: localhost:9", 200),
        ("Host: 127.0.0.1:9\r\nOrigin: http://127.0.0.1:9", 200),
        ("Accept: */*", 403),
        ("Host: example.test", 403),
        ("Host: localhost.example.test:9", 403),
        ("Host: localhost:9@example.test", 403),
        ("Host: localhost\r\nHost: example.test", 403),
        ("Host: localhost:9\r\nOrigin: http://example.test", 403),
        ("Host: localhost:9\r\nOrigin: http://localhost:10", 403),
        ("Host: localhost:9\r\nOrigin: null", 403),
        ("Host: localhost:9\r\nSec-Fetch-Site: cross-site", 403),
    ] {
        assert_eq!(
            server.exchange(&format!("GET /api/files HTTP/1.1\r\n{headers}"), &[]).0,
            status,
            "{headers}"
        );
    }
}

#[test]
fn only_the_given_files_are_served() {
    let folder = tempfile::tempdir().unwrap();
    let [given, beside] = ["given", "beside"].map(|name| folder.path().join(name));
    [&given, &beside].iter().for_each(|path| _ = fs::copy(fixture("saxpy"), path).unwrap());
    let (server, file, other, beside) =
        (serve(&[&given]), at(&given), at(&beside), beside.display());
    assert_eq!(server.get(&format!("/api/download?{file}&object=gfx90a")).0, 200);
    for (path, status) in [
        (format!("/../..{beside}"), 404),
        ("/beside".into(), 404),
        (format!("/api/report?{other}"), 404),
        ("/api/report?file=0".into(), 404),
        (format!("/api/download?{file}&object=gfx942"), 404),
        (format!("/api/function?{file}&object=gfx90a&name=absent"), 404),
        (format!("/api/compat?{file}&target=%3Cb%3E"), 400),
        (format!("/{}", "long".repeat(50_000)), 431),
    ] {
        assert_eq!(server.get(&path).0, status, "{path:.80}");
    }
    assert_eq!(server.exchange("\0 not HTTP", &[]).0, 400);
    assert_eq!(server.send("DELETE", "/api/files", &[]).0, 405);
}

#[test]
fn uploads_are_capped_and_leave_nothing_behind() {
    let mut server = serve(&[]);
    let head = "POST /api/files HTTP/1.1\r\nHost: localhost";
    assert_eq!(server.exchange(&format!("{head}\r\nContent-Length: 2147483649"), &[]).0, 413);
    assert_eq!(server.exchange(head, &[]).0, 411);
    assert_eq!(server.send("POST", "/api/files", &[]).0, 422);

    let bytes = fs::read(fixture("saxpy")).unwrap();
    let upload = |number| {
        let (_, reply) = server.send("POST", &format!("/api/files?name=../{number}"), &bytes);
        let reply: serde_json::Value = serde_json::from_slice(&reply).unwrap();
        format!("/api/report?file={}", reply["id"].as_str().unwrap())
    };
    let reports: Vec<_> = (0..33).map(upload).collect();
    assert_eq!(server.get(&reports[0]).0, 404, "the oldest has been dropped");
    assert_eq!(server.json(&reports[1])["report"]["targets"][0]["target"], "gfx803");
    server.stop();
    assert_eq!(fs::read_dir(&server.temporary).unwrap().count(), 0);
}

#[test]
fn downloads_equal_what_is_extracted() {
    for name in [
        "inputs/libcompressed_v3.so",
        "inputs/libtwins.a",
        "nvidia/libtwins.so",
        "nvidia/lz4.fatbin",
    ] {
        let (server, bytes, mut index) =
            (serve(&[&fixture(name)]), fs::read(fixture(name)).unwrap(), 0);
        let file = at(&fixture(name));
        let labels = server.json(&format!("/api/report?{file}"))["labels"].take();
        let extracted = Binary::parse(&bytes).unwrap().extract(None, |code| {
            assert_eq!(labels[index]["file_name"], code.name);
            let key = labels[index]["key"].as_str().unwrap().replace('+', "%2B");
            let (_, body) = server.send("GET", &format!("/api/download?{file}&object={key}"), &[]);
            assert!(body == code.bytes, "{name}: {}", code.name);
            index += 1;
            Ok::<_, FormatError>(())
        });
        assert!(extracted.is_ok() && index > 1);
    }
}

#[test]
fn sections_symbols_and_metadata_are_those_of_llvm_readelf() {
    let file = fixture("inputs/v5.co");
    let server = serve(&[&file]);
    let object = format!("{}&object=gfx1100", at(&file));
    let readelf = |flag| {
        run(Command::new("llvm-readelf-22").args(["-W", flag]).arg(&file)).succeeded().stdout
    };
    for (route, flag) in [("sections", "-S"), ("symbols", "-s")] {
        let (rows, theirs) = (server.json(&format!("/api/{route}?{object}")), readelf(flag));
        assert!(rows.as_array().unwrap().len() > 3);
        for row in rows.as_array().unwrap() {
            let address = format!("{:016x}", row["address"].as_u64().unwrap());
            let parts = [row["name"].as_str().unwrap(), row["kind"].as_str().unwrap(), &address];
            assert!(
                theirs.lines().any(|line| parts.iter().all(|part| line.contains(part))),
                "{row}"
            );
        }
    }
    let notes = readelf("--notes");
    let theirs = notes.split_once("---\n").unwrap().1.split_once("...").unwrap().0;
    let yaml = |text: &str| serde_yaml::from_str::<serde_yaml::Value>(text).unwrap();
    assert_eq!(yaml(&server.get(&format!("/api/metadata?{object}")).1), yaml(theirs));
}

#[test]
fn a_rebuilt_file_is_read_again() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::copy(fixture("saxpy"), &file).unwrap();
    let server = serve(&[file.path()]);
    let (id, build) = (at(file.path()), server.json("/api/files")["files"][0]["build"].take());
    let kernels = format!("/api/kernels?{id}&build={}", build.as_str().unwrap());
    assert_eq!(server.json(&kernels)["total"], 4);
    fs::copy(fixture("inputs/v5.co"), &file).unwrap();
    assert_eq!(server.get(&kernels).0, 409);
    assert_eq!(
        server.json(&format!("/api/report?{id}"))["report"]["targets"][0]["target"],
        "gfx1100"
    );
}

#[test]
fn nvidias_views_are_a_fixed_set() {
    let server = serve(&[&fixture("nvidia/new_dialect.cubin")]);
    let route = format!("/api/tool?{}&object=sm_90", at(&fixture("nvidia/new_dialect.cubin")));
    let tools = server.json("/api/tools");
    assert_eq!(tools["installed"].as_array().unwrap().len(), 2);
    for view in tools["views"].as_array().unwrap() {
        let flags = view["options"].as_array().unwrap().iter().map(|it| it[0].as_str().unwrap());
        let id = view["id"].as_str().unwrap();
        for flag in flags.chain([""]) {
            let answer = server.json(&format!("{route}&output={id}&options={flag}&q=tiled"));
            let expected = if id == "raw" { "BAR.SYNC" } else { "tiled" };
            assert!(answer["text"].as_str().unwrap().contains(expected), "{id} {flag}");
        }
    }
    assert_eq!(server.get(&format!("{route}&output=listing&options=--version")).0, 400);
    assert_eq!(server.get(&format!("{route}&output=other")).0, 404);
}

#[test]
fn it_does_not_start_on_a_bad_file_or_a_taken_port() {
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = format!("--port={}", taken.local_addr().unwrap().port());
    for (argument, cause) in [("absent", "absent: No such file"), (&port, "cannot listen on port")]
    {
        assert_eq!(
            run(Command::new(HIPSTATE).args(["serve", argument])).said(&[cause]).status.code(),
            Some(2)
        );
    }
}

#[test]
#[ignore = "full tier"]
fn all_of_rocsparse_is_searched_and_sorted() {
    let file = &test_support::rocsparse_library();
    let report = Binary::parse(&fs::read(file).unwrap()).unwrap().report(None, Detail::Kernels);
    let kernels = report.unwrap().kernels.unwrap();
    let most = kernels.iter().map(|kernel| kernel.vgprs).max().unwrap();
    let server = serve(&[file.as_ref()]);
    let all = server.json(&format!("/api/kernels?file={file}&sort=vgprs&descending=1"));
    assert_eq!((&all["total"], &all["rows"][0]["vgprs"]), (&88_137.into(), &most.into()));
    assert_eq!(server.json(&format!("/api/kernels?file={file}&target=gfx1030"))["total"], 12_591);

    let mut paged = Vec::new();
    for page in 0..126 {
        let query = format!("/api/kernels?file={file}&target=gfx1030&sort=vgprs&page={page}");
        for row in server.json(&query)["rows"].as_array().unwrap() {
            let number = |key: &str| row[key].as_u64().unwrap() as usize;
            paged.push((number("vgprs"), number("code_object"), row["name"].to_string()));
        }
    }
    assert!(paged.is_sorted_by_key(|row| row.0));
    let wanted = kernels.iter().filter(|kernel| kernel.target.starts_with("gfx1030"));
    let wanted = wanted.map(|it| (it.vgprs as usize, it.code_object, format!("\"{}\"", it.name)));
    let mut wanted: Vec<_> = wanted.collect();
    wanted.sort();
    paged.sort();
    assert!(paged == wanted, "the pages do not hold each kernel once");
}
