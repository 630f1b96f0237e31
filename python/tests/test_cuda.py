"""CUDA cells: as HIP, through nvcc with a fake driver, and on a real GPU."""

import ctypes
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "hipstate-tests")
TOOLKIT = CACHE / "cuda13/nvidia/cu13"
on_gpu = pytest.mark.on_gpu
ANYWHERE = ["soft", pytest.param("cuda", marks=on_gpu)]

STORE = """
#include <cstdio>
__global__ void store(int *out) { out[threadIdx.x] = 1; }
int main() {
  int *out;
  cudaMalloc(&out, 4 * sizeof(int));
  store<<<1, COUNT>>>(out);
  printf("%d\\n", cudaDeviceSynchronize());
  cudaFree(out);
}"""


@pytest.mark.parametrize(
    ("program", "agents"),
    [
        ("calls.cu", "soft"),
        ("warps.cu", "soft:gfx90a"),
        ("warps.cu", "soft:gfx1030"),
        pytest.param("calls.cu", "cuda", marks=on_gpu),
        pytest.param("warps.cu", "cuda", marks=on_gpu),
    ],
)
def test_programs_give_the_results_of_a_gpu(notebook, program, agents):
    result = notebook.run(f"%%cuda --agents {agents}\n{(PROGRAMS / program).read_text()}")
    assert result.succeeded().stdout == "PASS\n", result
    assert ("is built as HIP and runs on the CPU" in result.stderr) == (agents != "cuda")
    assert "warning" not in result.stderr


@pytest.mark.parametrize("agents", ANYWHERE)
@pytest.mark.parametrize("flags", ["", "-c -G"])
def test_coordinates_are_plain_numbers(notebook, agents, flags):
    cell = r"""
#include <stdio.h>
__global__ void hello() { printf("%u %u %u %u\n", blockIdx.y, threadIdx.z, gridDim.y, blockDim.z); }
int main() { hello<<<dim3(1, 2), dim3(1, 1, 3)>>>(); cudaDeviceSynchronize(); }"""
    lines = notebook.run(f"%%cuda --agents {agents} {flags}{cell}").stdout.splitlines()
    assert sorted(lines) == [f"{block} {thread} 2 3" for block in range(2) for thread in range(3)]


@pytest.mark.parametrize("agents", ANYWHERE)
def test_groups_take_the_flags_of_nvcc(notebook, agents):
    notebook.setenv("HIPSTATE_AGENTS", agents)
    for flags, code in [
        ('--group shared --name "twice.h"', "__device__ int twice(int);"),
        ('-n "twice.cu" -g "demo"', "__device__ int twice(int n) { return A * n; }"),
        (
            '-n "main.cu" -g "demo"',
            '#include <cstdio>\n#include "twice.h"\n'
            '__global__ void show() { printf("%d\\n", twice(B)); }\n'
            "int main() { show<<<1, 1>>>(); cudaDeviceSynchronize(); }",
        ),
    ]:
        notebook.run(f"%%cuda_group_save {flags}\n{code}").succeeded()
    flags = (
        "--optimize 3 --std c++17 -arch=sm_75 -rdc=true --use_fast_math --extended-lambda "
        "-Xptxas -v -Xcompiler '-Wall -Wextra' --define-macro A=2 -DB=21 -lineinfo -lm"
    )
    result = notebook.run(f'%cuda_group_run --group "demo" --compiler-args "{flags}"')
    assert result.succeeded().stdout == "42\n", result
    notebook.run('%cuda_group_delete -g "demo"').succeeded()
    notebook.run("%cuda_group_run -g demo").failed("no group 'demo'")


@pytest.mark.parametrize("agents", ANYWHERE)
def test_a_cell_that_fails_lets_the_notebook_go_on(notebook, agents):
    result = notebook.run(f"%%cuda --agents {agents}\nint main() {{\n  FIXME;\n}}").succeeded()
    assert re.search(r"cell\.cu[:(]3\b.*error.*FIXME", result.stderr)
    assert "did not compile" in result.stderr


@pytest.mark.parametrize("agents", ANYWHERE)
def test_the_sanitizer_names_the_line(notebook, agents):
    result = notebook.run(f"%%cuda --agents {agents} --sanitize -c -DCOUNT=5{STORE}").succeeded()
    assert "cell.cu:3" in result.stdout + result.stderr
    assert "exited with status 1" in result.stderr


@on_gpu
def test_a_gpu_is_the_default_and_its_tools_work(notebook):
    notebook.run("hipstate.set_defaults(compiler_args='-DCOUNT=4')").succeeded()
    result = notebook.run(f"%%cuda --disasm --cfg store{STORE}").succeeded()
    assert (result.stdout, result.stderr) == ("0\n", "")
    listing, graph = result.displays
    assert "STG" in listing["text/plain"]
    assert "EXIT" in graph["image/svg+xml"]
    assert " per loop " in notebook.run(f"%%cuda -t{STORE}").stdout
    result = notebook.run(f'%%cuda -p -a "--section SpeedOfLight --clock-control none"{STORE}')
    assert "GPU Speed Of Light Throughput" in result.stdout, result


def test_each_renamed_word_is_cudas_and_its_new_name_hips(repository):
    def words(folder):
        return set(re.findall(r"\w+", "".join(it.read_text() for it in folder.glob("*.h"))))

    names = (repository / "python/hipstate/cuda/names.h").read_text()
    old, new = map(set, zip(*re.findall(r"#define (\w+) (\w+)", names), strict=True))
    assert old <= words(TOOLKIT / "include")
    assert new <= words(Path("/usr/include/hip"))


def test_errors_attributes_and_properties_are_the_toolkits(notebook, repository):
    runtime = ctypes.CDLL(str(TOOLKIT / "lib/libcudart.so.13"))
    calls = runtime.cudaGetErrorName, runtime.cudaGetErrorString
    for call in calls:
        call.restype = ctypes.c_char_p
    errors = [[call(number).decode() for call in calls] for number in range(1001)]
    facts = [f"{name} == {at}" for at, (name, _) in enumerate(errors) if name.startswith("cuda")]

    header = (TOOLKIT / "include/driver_types.h").read_text()
    ours = (repository / "python/hipstate/cuda/attribute_table.h").read_text()
    attributes = re.findall(r"(cudaDevAttr\w+) += (\d+)", header)
    facts += [f"{name} == {number}" for name, number in attributes if f" {name}," in ours]
    body = re.search(r"__ cudaDeviceProp\n{(.*?)int +reserved\[", header, re.DOTALL)[1]
    members = re.findall(r"^ +([\w ]+?) +(\w+)(\[\d+\])?;", body, re.MULTILINE)
    assert len(members) > 90
    facts += [f"std::is_same_v<decltype(cudaDeviceProp::{m}), {t}{n}>" for t, m, n in members]

    checks = "".join(f"static_assert({fact});\n" for fact in facts)
    result = notebook.run(f"""%%cuda --agents soft\n{checks}int main() {{
  for (int i = 0; i <= 1000; ++i)
    printf("%s: %s\\n", cudaGetErrorName(cudaError_t(i)), cudaGetErrorString(cudaError_t(i)));
}}""")
    assert result.stdout.splitlines() == [": ".join(error) for error in errors], result.stderr


def test_older_calls_and_a_users_own_helper_header(notebook):
    (notebook.folder / "common").mkdir()
    (notebook.folder / "common/helper_cuda.h").write_text("#define VOTER 33\n")
    result = notebook.run(r"""%%cuda --agents soft -c "-Icommon -std=c++11"
#include <helper_cuda.h>
__global__ void vote() {
  auto votes = __ballot(threadIdx.x % 2);
  int any = __any(threadIdx.x == 0), next = __shfl_down(threadIdx.x, 1);
  if (threadIdx.x == VOTER) printf("%x %zu %d %d\n", votes, sizeof votes, any, next);
}
int main() {
  int *data;
  cudaMallocManaged(&data, 4);
  printf("<<<{%d}>>>\n", cudaMemPrefetchAsync(data, 4, cudaCpuDeviceId));
  vote<<<{1}, {64}>>>();
  return cudaThreadSynchronize();
}""")
    assert result.stdout == "<<<{0}>>>\naaaaaaaa 4 0 34\n", result
    assert result.stderr.endswith("runs on the CPU as gfx1030\n")


@pytest.mark.parametrize(
    ("what", "code"),
    [
        ("inline PTX", '__global__ void k(int *p) { asm("mov.u32 %0, %%laneid;" : "=r"(*p)); }'),
        ("inline PTX", '__global__ void k(long *p) { asm("mov.u64 %0, %clock64;" : "=l"(*p)); }'),
        ("tensor cores (mma.h)", "#include <mma.h>"),
        ("dynamic parallelism", "__global__ void a() {} __global__ void b() { a<<<1, 1>>>(); }"),
        ("conditional nodes of graphs", "cudaGraphConditionalHandle handle;"),
        ("the driver API", "CUdevice device;"),
        ("cufft.h", "#include <cufft.h>"),
    ],
)
def test_what_cannot_work_gets_one_line(notebook, what, code):
    result = notebook.run(f"%%cuda --agents soft\n\n{code}\nint main() {{}}").succeeded()
    message = f"hipstate: cell.cu:3: {what} cannot be used without an NVIDIA GPU"
    assert result.stderr.splitlines()[1:] == [message]


def test_a_texture_reference_is_told_what_replaced_it(notebook):
    result = notebook.run("%%cuda --agents soft\ntexture<float, 2> image;\nint main() {}")
    assert "cell.cu:2: CUDA 12 dropped texture and surface references" in result.stderr


@pytest.mark.full
def test_a_lock_within_a_warp_is_not_a_silent_hang(notebook):
    def interrupt(result):
        if "a lock held in its own warp" in result.stderr:
            notebook.manager.interrupt_kernel()

    cell = """%%cuda --agents soft
__device__ int lock;
__global__ void take() { while (atomicCAS(&lock, 0, 1)) {} atomicExch(&lock, 0); }
int main() { take<<<1, 2>>>(); cudaDeviceSynchronize(); }"""
    notebook.run(cell, interrupt).failed("interrupted")


@pytest.fixture
def with_driver(notebook, repository):
    """nvcc is real. The driver only lists GPUs, so the cells here launch nothing."""
    source = repository / "tests/cuda/programs/fake_driver.c"
    library = notebook.folder / "driver/libcuda.so.1"
    library.parent.mkdir()
    flags = ["-shared", "-fPIC", "-isystem", TOOLKIT / "include"]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    notebook.setenv("LD_LIBRARY_PATH", library.parent)
    notebook.setenv("CUDA_HOME", TOOLKIT)
    return notebook


def test_with_a_gpu_nvcc_builds_and_ncu_profiles(with_driver):
    notebook, text = with_driver, "a, b; `touch x` $(touch y)"
    for tool in ("ncu", "nsys"):
        notebook.script(tool, f'while [ $# -gt 1 ]; do echo "{tool} [$1]"; shift; done; exec "$1"')
    notebook.run(f"hipstate.set_defaults(compiler_args={shlex.quote(f'-DTEXT={text}')!r})")
    cell = """
#include <cstdio>
#define QUOTE(...) #__VA_ARGS__
#define SPELL(...) QUOTE(__VA_ARGS__)
int main() { printf("%d %s", __NVCC__, SPELL(TEXT)); }"""
    result = notebook.run("""%%cuda -p -a "--section 'A B'" """ + cell).succeeded()
    assert (result.stdout, result.stderr) == (f"ncu [--section]\nncu [A B]\n1 {text}", "")
    result = notebook.run('%%cuda --profile --profiler nsys --profiler-args "profile"' + cell)
    assert result.stdout == f"nsys [profile]\n1 {text}"

    notebook.run('%%cuda -c "-I`touch`"' + cell).failed("to a shell")
    assert {path.name for path in notebook.folder.iterdir()} == {"bin", "driver"}
    notebook.run("%%hip --agents cuda" + cell).failed("use %%cuda")
    notebook.setenv("CUDA_HOME", "")
    notebook.run("%%cuda" + cell).failed("nvcc was not found", "CUDA Toolkit")
