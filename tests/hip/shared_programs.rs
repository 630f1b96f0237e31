//! The programs of `tests/programs`, unmodified, on the software agent.

use test_support::{hipcc, run};

use crate::{On, under};

const TARGETS: [&str; 3] = ["gfx803", "gfx906", "gfx90a"];

fn passes_on_each_target(name: &str, libraries: &[&str]) {
    let build = hipcc(&TARGETS).input(format!("tests/programs/{name}.hip"));
    let program = build.args(libraries).output(name);
    for target in TARGETS {
        let finished = On::Soft.run(&[target], &program, &[]).passed();
        assert_eq!(finished.stderr, "", "on {target}");
    }
}

macro_rules! programs {
    ($($name:ident $($library:literal)?),+) => {$(
        #[test]
        fn $name() {
            passes_on_each_target(stringify!($name), &[$($library)?]);
        }
    )+};
}

programs!(saxpy, kernargs, globals, matmul, reduce, math, calls, streams, printf, rocrand "-lrocrand");

#[test]
fn one_thread_is_enough() {
    let program = hipcc(&TARGETS).input("tests/programs/streams.hip").output("streams");
    run(under("soft", program).env("HIPSTATE_THREADS", "1")).passed();
}
