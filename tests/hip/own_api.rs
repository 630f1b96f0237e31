//! `hipstate.h`, from C, on libraries that register nothing.

use test_support::{Build, PREFIX, cc, repository};

use crate::{On, source};

fn client(name: &str) -> Build {
    let prefix = &*PREFIX;
    let build =
        cc().args(["-Werror", "-D_GNU_SOURCE", "-pthread", "-I"]).args([prefix.join("include")]);
    let build =
        build.depends_on("include/hipstate.h").depends_on(source("expect.h")).input(source(name));
    build.args(["-L"]).args([prefix.join("lib")]).args(["-lhipstate", "-ldl"])
}

#[test]
fn every_accessor_works_on_a_library_opened_after_first_use() {
    let program = client("accessors.c").output("accessors");
    for (version, descriptor_size) in [(2, "256"), (3, "64")] {
        let library = repository(format!("fixtures/libkernel_v{version}.so"));
        for on in On::BOTH {
            on.run(&["gfx906"], &program, &[library.as_ref(), descriptor_size.as_ref()]).passed();
        }
    }
}

#[test]
fn the_example_prints_its_result() {
    let program = client("../../../examples/launch.c").output("launch");
    let library = repository("fixtures/libkernel_v3.so");
    let finished = On::Soft.run(&["gfx906"], program, &[library.as_ref()]).succeeded();
    assert_eq!(finished.stdout, "[1, 2, 3] became [8, 9, 10]\n");
}

#[test]
fn a_race_on_first_use_loads_once_and_a_constructor_in_it_does_not_hang() {
    let program = client("race.c").output("race");
    let constructor =
        client("race.c").args(["-DCONSTRUCTOR", "-shared", "-fPIC"]).output("librace.so");
    let kernels = repository("fixtures/libkernel_v3.so");
    for on in On::BOTH {
        for _ in 0..10 {
            on.run(&["gfx906"], &program, &[kernels.as_ref(), constructor.as_ref()]).passed();
        }
    }
}
