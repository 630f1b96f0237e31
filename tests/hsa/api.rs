//! The Rust API on the HSA agent, with libraries that register nothing.

use std::ffi::c_void;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use hipstate::{Agent, Buffer, ErrorKind, Grid, Kernel, KernelArgument, ProgramState, Stream};
use libloading::Library;
use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use test_driver::log::{Memory, Scope};
use test_driver::{Driver, Failure, Log, Rocr, settings};
use test_support::{Build, repository};

use crate::allocator::allocations_of;
use crate::on_each_rocr;

on_each_rocr!(
    a_version_2_library_shares_a_pinned_global,
    a_version_3_library_shares_a_pinned_global,
    a_read_only_global_is_bound_too,
    gpus_of_two_targets_share_the_global,
    buffers_of_any_size_come_back_whole,
    a_warm_launch_allocates_nothing,
    a_code_object_that_rocr_refuses_is_an_error,
    a_stopped_queue_is_not_handed_out_again,
    a_launch_keeps_its_managed_variables,
);

/// Runs the calling test again, in a process on `driver`. There it runs `body`, and here `check`.
fn on(driver: Driver, body: impl FnOnce(&ProgramState, &[Agent]), check: impl FnOnce(Log)) {
    if env::var_os(settings::VARIABLE).is_none() {
        return check(rerun(&driver, &[]));
    }
    let state = ProgramState::builder().agents("hsa").build().unwrap();
    body(&state, state.agents().unwrap());
}

fn rerun(driver: &Driver, variables: &[(&str, &str)]) -> Log {
    let (mut command, test) = (Command::new(env::current_exe().unwrap()), thread::current());
    command.args(["--nocapture", "--exact", test.name().unwrap()]);
    command.args(test_support::is_full_tier().then_some("--include-ignored"));
    let (finished, log) = driver.run(command.envs(variables.iter().copied()));
    assert!(finished.succeeded().stdout.contains("1 passed"));
    log
}

fn gfx906(rocr: Rocr) -> Driver {
    Driver::new().gpu("gfx906").rocr(rocr)
}

/// One of the libraries made of fixtures/src/kernel.cl.
struct Plugin(Library);

impl Plugin {
    fn open(version: u32) -> Self {
        // SAFETY: it has no constructors.
        Self(
            unsafe { Library::new(repository(format!("fixtures/libkernel_v{version}.so"))) }
                .unwrap(),
        )
    }

    fn address(&self, name: &str) -> *mut c_void {
        // SAFETY: only the address is taken.
        *unsafe { self.0.get(name.as_bytes()) }.unwrap()
    }

    fn kernel(&self, state: &ProgramState, name: &str, agent: &Agent) -> Kernel {
        state.kernel(self.address(name), agent).unwrap()
    }

    fn replace_bias(&self, value: i32) -> i32 {
        // SAFETY: it is an int, and no kernel is running.
        unsafe { self.address("bias").cast::<i32>().replace(value) }
    }
}

fn launch(stream: &Stream, kernel: &Kernel, width: u32, arguments: &[&dyn KernelArgument]) {
    // SAFETY: each test passes what its kernel takes, with a word for each work-item.
    unsafe { stream.launch(kernel, Grid::new([1; 3], [width, 1, 1]), arguments) }.unwrap();
}

fn share_a_pinned_global(rocr: Rocr, version: u32) {
    let body = |state: &ProgramState, agents: &[Agent]| {
        let (agent, plugin) = (&agents[0], Plugin::open(version));
        let (kernel, stream) =
            (|name| plugin.kernel(state, name, agent), Stream::new(agent).unwrap());
        let out = Buffer::from_slice(agent, &[1, 2, 3]).unwrap();
        launch(&stream, &kernel("add_bias"), 3, &[&out]);
        assert_eq!(out.to_vec().unwrap(), [8, 9, 10]);
        plugin.replace_bias(100);
        launch(&stream, &kernel("add_bias"), 2, &[&out]);
        launch(&stream, &kernel("set_bias"), 1, &[&-5]);
        assert_eq!(out.to_vec().unwrap(), [108, 109, 10]);
        assert_eq!(plugin.replace_bias(0), -5);

        let (wide, mixed) = (Buffer::<i64>::zeroed(agent, 3).unwrap(), kernel("mixed"));
        launch(&stream, &mixed, 1, &[&-2i8, &0x0102_0304_0506_0708i64, &0x1234i16, &wide]);
        assert_eq!(wide.to_vec().unwrap(), [-2, 0x0102_0304_0506_0708, 0x1234]);

        let bias = mixed.executable().global("bias").unwrap();
        assert_eq!(bias.size, 4);
        assert_ne!(bias.address.get(), plugin.address("bias") as u64, "locking moves it");
        let soft = ProgramState::builder().agents("soft:gfx906").build().unwrap();
        let on_soft = plugin.kernel(&soft, "mixed", &soft.agents().unwrap()[0]);
        // Further on, ROCr keeps a pointer of its own in a version 2 header.
        let [ours, theirs] = [mixed, on_soft].map(|kernel| kernel.descriptor().unwrap());
        assert_eq!(ours.as_bytes()[..64], theirs.as_bytes()[..64]);
    };
    on(gfx906(rocr), body, |log| {
        let dispatches = log.dispatches_of("");
        let seen: Vec<_> = dispatches.iter().map(|it| (&*it.kernel, it.grid[0])).collect();
        assert_eq!(seen, [("add_bias", 3), ("add_bias", 2), ("set_bias", 1), ("mixed", 1)]);
        let acquired: Vec<_> = dispatches.iter().map(|it| it.header.acquire).collect();
        assert_eq!(acquired, [Scope::System, Scope::System, Scope::Agent, Scope::System]);
        for it in &dispatches {
            assert!(it.header.barrier && it.header.release == Scope::Agent);
            assert_eq!((it.grid, it.workgroup), ([it.grid[0], 1, 1], [it.grid[0] as u16, 1, 1]));
            assert_eq!((it.dimensions, it.group_segment_size, it.private_segment_size), (3, 0, 0));
        }
        assert_eq!(dispatches[2].kernargs[..4], (-5i32).to_le_bytes());
        let mixed = dispatches[3];
        let words = [0xfe, 0x0102_0304_0506_0708, 0x1234].map(u64::to_le_bytes);
        assert_eq!(mixed.kernargs[..24], *words.as_flattened());
        assert_eq!(mixed.pointers, [(24, Memory::Device)].into());
        assert!(mixed.kernargs[32..].iter().all(|byte| *byte == 0));
        assert_eq!(log.summary().held.bytes.get(&Memory::Locked), None);
    });
}

fn a_version_2_library_shares_a_pinned_global(rocr: Rocr) {
    share_a_pinned_global(rocr, 2);
}

fn a_version_3_library_shares_a_pinned_global(rocr: Rocr) {
    share_a_pinned_global(rocr, 3);
}

/// A code object that leaves `READ_ONLY_PRIMES` undefined.
fn constants() -> Vec<u8> {
    let build = Build::new("clang-15")
        .args(["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx906", "-nogpulib", "-O2"])
        .args(["-cl-std=CL2.0", "-fvisibility=default", "-Wl,-z,undefs"])
        .input("tests/hsa/programs/constants.cl");
    fs::read(build.output("constants.co")).unwrap()
}

#[unsafe(no_mangle)]
static READ_ONLY_PRIMES: [i32; 4] = [2, 3, 5, 7];

fn a_read_only_global_is_bound_too(rocr: Rocr) {
    let code = constants();
    let body = |state: &ProgramState, agents: &[Agent]| {
        // SAFETY: it has no constructors.
        let kernel = unsafe { state.load(code, &agents[0]) }.unwrap().kernel("read").unwrap();
        let out = Buffer::<i32>::zeroed(&agents[0], 4).unwrap();
        launch(&Stream::new(&agents[0]).unwrap(), &kernel, 4, &[&out]);
        assert_eq!(out.to_vec().unwrap(), std::hint::black_box(&READ_ONLY_PRIMES));
    };
    on(gfx906(rocr), body, |log| assert_eq!(log.summary().dispatches, 1));
}

fn gpus_of_two_targets_share_the_global(rocr: Rocr) {
    let body = |state: &ProgramState, agents: &[Agent]| {
        let (plugin, [first, second, third]) = (Plugin::open(2), agents) else { panic!() };
        launch(&Stream::new(first).unwrap(), &plugin.kernel(state, "set_bias", first), 1, &[&42]);
        let lacking = state.kernel(plugin.address("add_bias"), second).unwrap_err();
        assert_eq!(lacking.kind(), ErrorKind::NoCodeForTarget);
        let out = Buffer::<i32>::zeroed(third, 1).unwrap();
        launch(&Stream::new(third).unwrap(), &plugin.kernel(state, "add_bias", third), 1, &[&out]);
        assert_eq!(out.to_vec().unwrap(), [42]);
    };
    on(gfx906(rocr).gpu("gfx1030").gpu("gfx900"), body, |log| {
        assert_eq!(log.dispatches_of("").iter().map(|it| it.gpu).collect::<Vec<_>>(), [0, 2]);
    });
}

fn buffers_of_any_size_come_back_whole(rocr: Rocr) {
    let body = |_: &ProgramState, agents: &[Agent]| {
        for len in [1, 3, 4097, (1 << 20) - 1, 1 << 20, (2 << 20) + 1, (4 << 20) + 5] {
            let values: Vec<_> = (0..len).map(|index: usize| (index % 251) as u8).collect();
            assert!(Buffer::from_slice(&agents[0], &values).unwrap().to_vec().unwrap() == values);
            assert!(
                Buffer::<u8>::zeroed(&agents[0], len).unwrap().to_vec().unwrap() == vec![0; len]
            );
        }
        let huge = Buffer::<u8>::zeroed(&agents[0], 1 << 30).unwrap_err();
        assert_eq!(huge.kind(), ErrorKind::OutOfMemory);
        assert!(huge.to_string().contains("1073741824 bytes"), "{huge}");
    };
    on(gfx906(rocr).memory(256 << 20), body, |log| assert!(log.faults().is_empty()));
}

/// Enough to go round the queue and its kernarg memory several times.
const LAUNCHES: u64 = 20_000;

fn a_warm_launch_allocates_nothing(rocr: Rocr) {
    let body = |state: &ProgramState, agents: &[Agent]| {
        let (plugin, stream) = (Plugin::open(3), Stream::new(&agents[0]).unwrap());
        let kernel = plugin.kernel(state, "set_bias", &agents[0]);
        let once = || launch(&stream, &kernel, 1, &[&1]);
        assert_ne!(allocations_of(once), 0, "the first launch makes the queue");
        assert_eq!(allocations_of(|| (1..LAUNCHES).for_each(|_| once())), 0);
    };
    on(gfx906(rocr).count_only(), body, |log| assert_eq!(log.summary().dispatches, LAUNCHES));
}

fn a_code_object_that_rocr_refuses_is_an_error(rocr: Rocr) {
    let (good, mut bad) = (constants(), constants());
    let header = FileHeader64::<LittleEndian>::parse(&*good).unwrap();
    let sections = header.sections(LittleEndian, &*good).unwrap();
    let (_, relocations) = sections.section_by_name(LittleEndian, b".rela.dyn").unwrap();
    // `R_AMDGPU_REL32` is for the linker only. ROCr finds that out with the code half loaded.
    bad[relocations.sh_offset(LittleEndian) as usize + 8] = 4;
    let body = |state: &ProgramState, agents: &[Agent]| {
        // SAFETY: it has no constructors.
        let load = |code: &[u8]| unsafe { state.load(code, &agents[0]) };
        for _ in 0..if env::var_os("ONCE").is_some() { 1 } else { 10 } {
            let error = load(&bad).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidCode);
            assert!(error.to_string().contains("HSA runtime refuses the code object"), "{error}");
        }
        load(&good).unwrap().kernel("read").unwrap();
    };
    on(gfx906(rocr), body, |log| {
        assert_eq!(log.summary().held, rerun(&gfx906(rocr), &[("ONCE", "")]).summary().held);
    });
}

fn a_stopped_queue_is_not_handed_out_again(rocr: Rocr) {
    let body = |state: &ProgramState, agents: &[Agent]| {
        let plugin = Plugin::open(3);
        let outcome = |name, arguments: &[&dyn KernelArgument]| {
            let stream = Stream::new(&agents[0]).unwrap();
            launch(&stream, &plugin.kernel(state, name, &agents[0]), 1, arguments);
            stream.synchronize().map_err(|error| error.kind())
        };
        for value in 0..20 {
            assert_eq!(outcome("count", &[]), Err(ErrorKind::KernelFailed));
            assert_eq!(outcome("set_bias", &[&value]), Ok(()));
            assert_eq!(plugin.replace_bias(0), value);
        }
    };
    let driver = gfx906(rocr).inject(Failure::QueueError("count".into()));
    on(driver, body, |log| assert!(log.summary().held.queues <= 2, "{:?}", log.summary()));
}

fn a_launch_keeps_its_managed_variables(rocr: Rocr) {
    let code = crate::build("managed", &["gfx906"]).args(["--genco"]).output("managed.co");
    let body = |state: &ProgramState, agents: &[Agent]| {
        let out = Buffer::<i32>::zeroed(&agents[0], 1).unwrap();
        let stream = Stream::new(&agents[0]).unwrap();
        // SAFETY: it has no constructors.
        let executable = unsafe { state.load(fs::read(code).unwrap(), &agents[0]) }.unwrap();
        launch(&stream, &executable.kernel("next").unwrap(), 1, &[&out]);
        drop(executable);
        assert_eq!(out.to_vec().unwrap(), [42]);
    };
    on(gfx906(rocr).lag(Duration::from_millis(200)), body, |log| assert!(log.faults().is_empty()));
}
