//! Launches by host address, from Rust in libraries that are opened after first use, and from C.

use std::process::Command;
use std::{env, thread};

use hipstate::{Agent, Buffer, Grid, Kernel, KernelArgument, ProgramState, Stream};
use test_support::{Build, full_cache, repository, run};

use crate::libraries::{Library, TWIN_KERNELS, TWIN_VARIABLES, kernels, names};
use test_support::cuda_programs::{assert_is_profiled, example, hip_calls};

const NATIVE: &[&str] = &["-arch=native"];
/// A cubin, a compressed one, PTX alone, and the output of a device link.
const BUILDS: [&[&str]; 4] = [
    NATIVE,
    &["-arch=native", "-Xfatbin=-compress-all"],
    &["-gencode=arch=compute_75,code=compute_75"],
    &["-arch=native", "-rdc=true"],
];

fn nvcc() -> Build {
    Build::new("nvcc")
}

struct Session {
    state: ProgramState,
    agent: Agent,
    library: Library,
}

impl Session {
    fn open(library: &std::path::Path) -> Self {
        let state = ProgramState::builder().agents("cuda").build().unwrap();
        let agent = state.agents().unwrap()[0].clone();
        Self { state, agent, library: Library::open(library) }
    }

    fn each_build() -> impl Iterator<Item = Self> {
        BUILDS.into_iter().map(|flags| Self::open(&kernels(nvcc(), flags)))
    }

    fn kernel(&self, name: &str) -> Kernel {
        self.state.kernel(self.library.address(name), &self.agent).unwrap()
    }

    fn run(&self, kernel: &Kernel, grid: Grid, arguments: &[&dyn KernelArgument]) {
        let stream = Stream::new(&self.agent).unwrap();
        // SAFETY: every test passes what the kernel's source declares.
        unsafe { stream.launch(kernel, grid, arguments) }.unwrap();
        stream.synchronize().unwrap();
    }

    fn zeroed(&self, count: usize) -> Buffer<i32> {
        Buffer::zeroed(&self.agent, count).unwrap()
    }
}

#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn saxpy() {
    for gpu in Session::each_build() {
        let count = 100_003;
        let x = Vec::from_iter((0..count).map(|index| index as f32));
        let [on_x, on_y] = [&x, &x].map(|values| Buffer::from_slice(&gpu.agent, values).unwrap());
        let grid = Grid::covering(count, 256);
        gpu.run(&gpu.kernel("saxpy"), grid, &[&count, &2_f32, &on_x, &on_y, &7]);
        assert!(on_y.to_vec().unwrap().into_iter().eq(x.iter().map(|x| 3.0 * x)));
    }
}

#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn over_aligned_and_very_large_arguments() {
    struct Large(Vec<u8>);
    impl KernelArgument for Large {
        fn bytes(&self) -> &[u8] {
            &self.0
        }
    }
    let values = |count| Large((0..count).flat_map(i32::to_le_bytes).collect());
    for gpu in Session::each_build() {
        let out = gpu.zeroed(16);
        gpu.run(&gpu.kernel("wide"), Grid::covering(16, 16), &[&3_u8, &values(16), &-9_i16, &out]);
        assert_eq!(out.to_vec().unwrap(), Vec::from_iter((0..16).map(|index| 3 * index - 9)));
        let out = gpu.zeroed(2000);
        gpu.run(&gpu.kernel("large"), Grid::covering(2000, 100), &[&5_u8, &values(2000), &out]);
        assert_eq!(out.to_vec().unwrap(), Vec::from_iter((0..2000).map(|index| 5 * index)));
    }
}

#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn a_device_global() {
    for gpu in Session::each_build() {
        let global = gpu.state.global(gpu.library.address("counter"), &gpu.agent).unwrap();
        let (out, one) = (gpu.zeroed(1), Grid::covering(1, 1));
        gpu.run(&gpu.kernel("bump"), Grid::covering(64, 32), &[]);
        gpu.run(&gpu.kernel("step"), one, &[&global.address, &2]);
        gpu.run(&gpu.kernel("read_counter"), one, &[&out]);
        assert_eq!((global.size, out.to_vec().unwrap()[0]), (4, (5 + 64) * 31 + 2));
    }
}

#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn more_than_48_kib_of_shared_memory() {
    for gpu in Session::each_build() {
        let data = Buffer::from_slice(&gpu.agent, &Vec::from_iter(0..15_000)).unwrap();
        let grid = Grid::covering(256, 256).shared_memory(60_000);
        gpu.run(&gpu.kernel("reverse"), grid, &[&data, &15_000]);
        assert!(data.to_vec().unwrap().into_iter().eq((0..15_000).rev()));
    }
}

#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn static_twins() {
    let gpu = Session::open(&names(nvcc(), NATIVE));
    let helper = Library::open(&kernels(nvcc(), NATIVE));
    let saxpy = gpu.state.kernel(helper.address("saxpy"), &gpu.agent).unwrap();
    for unit in [1, 2] {
        let (address, one) = (|name| gpu.library.address_in(unit, name), Grid::covering(1, 1));
        for name in TWIN_KERNELS {
            let out = gpu.zeroed(1);
            gpu.run(&gpu.state.kernel(address(name), &gpu.agent).unwrap(), one, &[&out]);
            assert_eq!(out.to_vec().unwrap(), [unit], "{name}");
        }
        for name in TWIN_VARIABLES {
            // Adding one times a small integer's bits to zero copies them.
            let (global, out) = (gpu.state.global(address(name), &gpu.agent), gpu.zeroed(1));
            gpu.run(&saxpy, one, &[&1, &1_f32, &global.unwrap().address, &out, &7]);
            assert_eq!(out.to_vec().unwrap(), [unit], "{name}");
        }
    }
}

#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn many_threads_on_many_streams() {
    let gpu = Session::open(&kernels(nvcc(), NATIVE));
    let work = |thread: u32| {
        let kernel = gpu.kernel("step");
        let lane =
            |_| (Stream::new(&gpu.agent).unwrap(), Buffer::zeroed(&gpu.agent, 32).unwrap(), 0);
        let mut lanes: [(_, Buffer<u32>, u32); 4] = std::array::from_fn(lane);
        for round in 0..4000 {
            let ((stream, state, expected), value) = (&mut lanes[round % 4], thread + round as u32);
            // SAFETY: these are the kernel's parameters.
            unsafe { stream.launch(&kernel, Grid::covering(32, 32), &[state, &value]) }.unwrap();
            *expected = expected.wrapping_mul(31).wrapping_add(value);
        }
        for (_, state, expected) in &lanes {
            assert_eq!(state.to_vec().unwrap(), [*expected; 32]);
        }
    };
    thread::scope(|scope| (0..16).for_each(|thread| drop(scope.spawn(move || work(thread)))));
}

#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn a_thread_with_a_context_of_its_own_keeps_it() {
    let gpu = Session::open(&kernels(nvcc(), NATIVE));
    let (step, out, mut own, mut current) = (gpu.kernel("step"), gpu.zeroed(1), 0, 0);
    // SAFETY: the agent has loaded the driver already, and those are the functions' types.
    unsafe {
        let driver = libloading::Library::new("libcuda.so.1").unwrap();
        let create = driver.get::<extern "C" fn(&mut usize, u32, i32) -> u32>(b"cuCtxCreate_v2");
        let ask = driver.get::<extern "C" fn(&mut usize) -> u32>(b"cuCtxGetCurrent");
        assert_eq!(create.unwrap()(&mut own, 0, 0), 0);
        for value in [2, 3] {
            gpu.run(&step, Grid::covering(1, 1), &[&out, &value]);
        }
        assert_eq!(ask.unwrap()(&mut current), 0);
    }
    assert_eq!((current, out.to_vec().unwrap()[0]), (own, 2 * 31 + 3));
}

/// The offset and size of each argument, as the driver has them.
fn parameters(driver: &libloading::Library, kernel: &Kernel) -> Vec<(usize, usize)> {
    type Ask = extern "C" fn(u64, usize, &mut usize, &mut usize) -> u32;
    // SAFETY: that is the function's type.
    let ask = unsafe { driver.get::<Ask>(b"cuFuncGetParamInfo") }.unwrap();
    let place = |index| {
        let (mut offset, mut size) = (0, 0);
        let status = ask(kernel.descriptor_address().get(), index, &mut offset, &mut size);
        (status == 0).then_some((offset, size))
    };
    (0..).map_while(place).collect()
}

/// `HIPSTATE_TEST_LIBRARIES` names more libraries, with colons between them.
#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn layouts_equal_the_drivers() {
    let _own = BUILDS.map(|flags| Library::open(&kernels(nvcc(), flags)));
    let others = env::var_os("HIPSTATE_TEST_LIBRARIES");
    let _others =
        Vec::from_iter(others.iter().flat_map(env::split_paths).map(|it| Library::open(&it)));
    let gpu = Session::open(&full_cache("curand13/nvidia/cu13/lib/libcurand.so.10"));
    // SAFETY: the agent has loaded it already.
    let driver = unsafe { libloading::Library::new("libcuda.so.1") }.unwrap();
    let mut compared = 0;
    for executable in gpu.state.executables(&gpu.agent) {
        let executable = executable.unwrap();
        for name in executable.kernel_names() {
            let kernel = executable.kernel(name).unwrap();
            let ours = kernel.layout().explicit().iter().map(|it| (it.offset(), it.size()));
            assert_eq!(Vec::from_iter(ours), parameters(&driver, &kernel), "{kernel:?}");
            compared += 1;
        }
    }
    println!("{compared} layouts compared");
    assert!(compared >= 296 + 7 * BUILDS.len(), "{compared}");
}

#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn the_example() {
    let printed = run(&mut example(nvcc(), "-arch=native", None)).succeeded();
    assert_eq!((&*printed.stdout, &*printed.stderr), ("Max error: 0\n", ""));
}

#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn hips_calls() {
    let printed = run(&mut hip_calls(nvcc, "-arch=native", None)).passed();
    assert_eq!(printed.said(&["CUDA_ERROR_ILLEGAL_ADDRESS"]).stdout, "hello 8\nPASS\n");
}

#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn the_profile_and_the_trace() {
    assert_is_profiled(&hip_calls(nvcc, "-arch=native", None));
}

#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn ptx_that_the_driver_refuses() {
    let gpu = Session::open(&kernels(nvcc(), NATIVE));
    for (version, body, said) in [("99.0", "", "99.0 is too new"), ("7.0", "nonsense;", "nonsense")]
    {
        let ptx =
            format!(".version {version}\n.target sm_75\n.address_size 64\n.entry k() {{ {body} }}");
        // SAFETY: PTX has no constructors.
        let error = unsafe { gpu.state.load(ptx, &gpu.agent) }.unwrap_err().to_string();
        assert!(error.contains(said), "{error}");
    }
}

/// What the HIP programs expect of graphs, virtual memory, IPC, pools and advice holds for CUDA too.
#[test]
#[ignore = "not run: needs an NVIDIA GPU"]
fn the_twins_of_the_hip_programs() {
    let folder = tempfile::TempDir::new().unwrap();
    let translate = |source: &str, name: &str| {
        let text = std::fs::read_to_string(repository(source)).unwrap();
        std::fs::write(folder.path().join(name), text.replace("hip", "cuda")).unwrap();
        folder.path().join(name)
    };
    translate("tests/programs/check.h", "check.h");
    translate("tests/hip/programs/status.h", "status.h");
    let cases: [(_, &[_]); 4] = [
        ("graphs", &["5000"]),
        ("mapping", &["", "ungranted", "read-only", "unmapped"]),
        ("sharing", &["memory", "descriptors"]),
        ("streaming", &[""]),
    ];
    for (name, arguments) in cases {
        let source = translate(&format!("tests/hip/programs/{name}.hip"), &format!("{name}.cu"));
        let build = nvcc().args(NATIVE).args(["-std=c++17", "-lcuda", "-I"]);
        let program =
            build.args([repository("tests/cuda/programs/twin")]).input(source).output(name);
        arguments.iter().for_each(|it| drop(run(Command::new(&program).arg(it)).passed()));
    }
}
