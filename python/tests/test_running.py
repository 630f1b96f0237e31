"""Output, failures and interrupts."""

import os
import re
import signal
import time
from pathlib import Path

# One build serves most tests here: it does what the variable ACT says.
ACTOR = r"""
#include <cstdio>
#include <cstdlib>
#include <csignal>
#include <string>
#include <unistd.h>
int main() {
  const std::string act = getenv("ACT");
  printf("%d\n", getpid());
  if (act == "wait")
    while (access("go", F_OK)) usleep(1000);
  if (act == "crash") *(volatile int *)0 = 0;
  if (act == "fail") return fputs("no luck\n", stderr), 3;
  if (act == "bytes") printf("caf\xc3"), fflush(stdout), usleep(100000), printf("\xa9 \xff\r\n");
  if (act == "read") printf("%d\n", getchar());
  if (act == "flood") for (int i = 0; i < 200000; ++i) printf("%d\n", i);
  if (act == "linger" || act == "hang") {
    signal(SIGINT, SIG_IGN), signal(SIGTERM, SIG_IGN), signal(SIGHUP, SIG_IGN);
    const int child = fork();
    if (child) printf("%d\n", child);
    while (!child || act == "hang") pause();
  }
}"""


def act(notebook, name, flags="", **arguments):
    notebook.setenv("ACT", name)
    return notebook.run(f"%%hip {flags}{ACTOR}", **arguments)


def assert_gone(pids):
    def lives(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + 60
    while any(map(lives, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_output_arrives_whole_and_while_the_program_runs(notebook):
    def release(result):
        if result.stdout:
            (notebook.folder / "go").touch()

    act(notebook, "wait", on_output=release).succeeded()
    assert act(notebook, "bytes").succeeded().stdout.endswith("\ncafé \ufffd\r\n")
    assert act(notebook, "read").succeeded().stdout.endswith("\n-1\n")
    assert act(notebook, "flood").stdout.split()[1:] == [str(n) for n in range(200000)]


def test_a_failure_keeps_the_output_and_names_the_cause(notebook):
    assert act(notebook, "crash").failed("SIGSEGV (Segmentation fault)").stdout
    act(notebook, "fail").failed("no luck\n", "exited with status 3")
    act(notebook, "fail", "--timeit").failed("no luck\n", "exited with status 3")

    timed = act(notebook, "nothing", "-t -p").succeeded()
    assert re.fullmatch(r".+s ± .+ per loop \(mean ± std. dev. of 7 runs, .+\)\n", timed.stdout)
    assert not timed.displays


def test_an_interrupt_stops_the_program_and_its_children(notebook):
    def interrupt(result):
        if len(result.stdout.split()) == 2 and not sent:
            sent.append(notebook.manager.interrupt_kernel())

    sent = []
    assert_gone(act(notebook, "hang", on_output=interrupt).failed("interrupted").stdout.split())
    assert_gone(act(notebook, "linger").succeeded().stdout.split())


def test_the_program_ends_with_the_kernel(own_notebook):
    kernel = int(own_notebook.run("import os; print(os.getpid())").stdout)
    own_notebook.setenv("ACT", "wait")
    own_notebook.client.execute(f"%%hip{ACTOR}")
    while (content := own_notebook.client.get_iopub_msg(600)["content"]).get("name") != "stdout":
        pass
    os.kill(kernel, signal.SIGKILL)
    assert_gone(content["text"].split())


def test_a_kernel_fault_names_the_line_of_the_cell(notebook):
    cell = """%%hip --agents soft
#include <hip/hip_runtime.h>
__global__ void wild(int *out) {
  *out = 1;
}
int main() { wild<<<1, 1>>>(nullptr); return hipDeviceSynchronize() != hipSuccess; }"""
    notebook.run(cell).failed("wild", "cell.hip:4")


def test_a_profile_is_kept_apart_from_other_messages(notebook):
    cell = r"""%%hip --agents soft --sanitize -p -a "--trace 'my run.json'"
#include <hip/hip_runtime.h>
struct b;
template <class> __global__ void tagged(int *out) { out[1] = 1; }
int main() {
  int *out;
  (void)hipMalloc(&out, sizeof(int));
  tagged<b><<<1, 1>>>(out);
  (void)hipDeviceSynchronize();
  fputs("mine", stderr);
}"""
    result = notebook.run(cell).failed("mine", "cell.hip:4", "exited with status 1")
    [profile] = result.displays
    assert "tagged&lt;b&gt;(int*)" in profile["text/html"]
    assert "tagged<b>(int*)" in profile["text/plain"]
    assert "CALLS" not in result.stderr
    assert "finding" not in profile["text/html"]
    assert "tagged<b>" in (notebook.folder / "my run.json").read_text()
