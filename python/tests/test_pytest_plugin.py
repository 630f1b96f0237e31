"""Under the sanitizer, pytest fails the tests that have a finding, and no others."""

import re
import subprocess
import sys

LIBRARY = """#include <hip/hip_runtime.h>
__global__ void fill(int *out) { out[threadIdx.x] = 1; }
extern "C" void launch(int count) {
  static int *out;
  if (!out) (void)hipMalloc(&out, 64 * sizeof(int));
  fill<<<1, count>>>(out);
}"""

TESTS = """import ctypes, pytest
def launch(count): ctypes.CDLL("./libfill.so").launch(count)
@pytest.fixture
def untidy():
    yield
    launch(65)
def test_before_hip(): pass
def test_sound(): launch(64)
def test_overrun(): launch(65)
def test_sound_again(): launch(64)
def test_same_overrun(): launch(65)
def test_wrong_too():
    launch(65)
    assert 1 == 2
def test_fixture(untidy): pass
"""


def test_the_test_that_has_the_bug_fails(tmp_path):
    (tmp_path / "fill.hip").write_text(LIBRARY)
    (tmp_path / "test_fill.py").write_text(TESTS)
    build = (
        "hipcc -O1 -gline-tables-only --offload-arch=gfx90a -shared -fPIC -o libfill.so fill.hip"
    )
    subprocess.run(build.split(), cwd=tmp_path, check=True)

    def outcomes(*options):
        command = ["hipstate", "run", "--agents=soft:gfx90a", *options, sys.executable]
        command += ["-m", "pytest", "-p", "hipstate.pytest_plugin", "-rfE"]
        output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        return re.findall(r"^(FAILED|ERROR) \S+::(\w+)", output, re.MULTILINE), output

    found, output = outcomes("--sanitize")
    failed = ["test_overrun", "test_same_overrun", "test_wrong_too"]
    assert found == [*(("FAILED", name) for name in failed), ("ERROR", "test_fixture")], output
    for report in re.split(r"^_+ .*test_\w+ _+$", output, flags=re.MULTILINE)[1:]:
        assert "out-of-bounds write" in report and "fill.hip:2" in report, output
    assert "assert 1 == 2" in output
    assert outcomes()[0] == [("FAILED", "test_wrong_too")]
