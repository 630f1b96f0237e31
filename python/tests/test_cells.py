"""Cells in the styles of courses and of NVIDIA's samples print what they print on NVIDIA's cards.

Each `.out` file is the standard output of its cell on such a card, built by nvcc 13.0. A first line
`// flags: ...` gives the compiler's arguments.
"""

import re
import shlex
from pathlib import Path

import pytest

CELLS = Path(__file__).with_name("cells")
NAMES = sorted(path.stem for path in CELLS.glob("*.cu"))
QUICK = """aggregated_filter cooperative_groups curand_pi device_query errors graphs hello
    hello_no_wait libcu_atomic narrow_floats sample_helpers textures vector_operators visual_studio
    warp_collectives warp_handover"""
# Debian 12 has none of these packages.
TWINS = {
    "thrust_basics": ("librocthrust-dev", "thrust/rocthrust_version.hpp"),
    "cub_basics": ("libhipcub-dev", "hipcub/hipcub.hpp"),
    "cublas_gemm": ("libhipblas-dev", "hipblas/hipblas.h"),
}
full = pytest.mark.full


def run(notebook, name, flags):
    code = (CELLS / f"{name}.cu").read_text()
    if arguments := re.match("// flags: (.*)", code):
        flags += f" -c {shlex.quote(arguments[1])}"
    return notebook.run(f"%%cuda {flags}\n{code}").succeeded()


def check(notebook, name, flags):
    result = run(notebook, name, flags)
    assert result.stdout == (CELLS / f"{name}.out").read_text(), result.stderr
    return result


@pytest.mark.parametrize(
    "name",
    [pytest.param(it, marks=[full] * (it not in QUICK.split())) for it in NAMES if it not in TWINS],
)
def test_on_the_cpu(notebook, name):
    check(notebook, name, "--agents soft")


@pytest.mark.parametrize("name", TWINS)
def test_a_library_runs_on_its_twin_or_names_the_package(notebook, name):
    package, header = TWINS[name]
    if any(Path(root, "include", header).exists() for root in ("/usr", "/opt/rocm")):
        check(notebook, name, "--agents soft")
    else:
        [_, line] = run(notebook, name, "--agents soft").stderr.splitlines()
        assert f"install {package} " in line


@full
@pytest.mark.parametrize("name", ["cooperative_groups", "intrinsics", "warp_collectives"])
def test_a_wave_of_64_acts_as_two_warps(notebook, name):
    check(notebook, name, "--agents soft:gfx90a")


@full
@pytest.mark.parametrize(
    "name", ["block_barrier", "intrinsics", "libcu_atomic", "narrow_floats", "wide_tiles"]
)
def test_the_sanitizer_finds_nothing_in_our_headers(notebook, name):
    assert "exited with status" not in check(notebook, name, "--agents soft --sanitize").stderr


@pytest.mark.on_gpu
@pytest.mark.parametrize("name", NAMES)
def test_on_an_nvidia_gpu(notebook, name):
    check(notebook, name, "--agents cuda")
