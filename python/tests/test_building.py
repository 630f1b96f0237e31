"""Groups, compiler arguments, and when a cell is compiled."""

import shlex
import shutil

import pytest

MAIN = "\nint main() {}"


def printing(expression, kind="d"):
    return f'\n#include <cstdio>\nint main() {{ printf("%{kind}", {expression}); }}'


def test_errors_point_at_the_lines_of_their_cells(notebook):
    notebook.run("%%hip_group_save -n a.h -g shared\n\nint a = first;").succeeded()
    result = notebook.run('\n\n%%hip\n#include "a.h"\nint b = second;' + MAIN)
    result.failed("\na.h:3:9: error", "\ncell.hip:5:9: error", "int b = second;", "did not compile")


def test_a_program_is_rebuilt_only_when_something_in_it_changes(notebook):
    notebook.script("hipcc", f'echo >> calls; exec {shutil.which("hipcc")} "$@"')
    (notebook.folder / "my headers").mkdir()
    (notebook.folder / "outer.h").write_text("#include <inner.h>")
    (notebook.folder / "my headers/inner.h").write_text("#define INNER 1")
    notebook.run("%%hip_group_save -n saved.h -g shared\n#define SAVED 10").succeeded()

    def run(flags=""):
        line = f"""%%hip -c "-I 'my headers'" {flags}\n#include "outer.h"\n#include "saved.h"\n"""
        stdout = notebook.run(line + printing("INNER + SAVED")).succeeded().stdout
        return stdout, len((notebook.folder / "calls").read_text())

    assert run() == ("11", 1)
    assert run() == run("--sanitize --agents soft") == ("11", 1)
    (notebook.folder / "my headers/inner.h").write_text("#define INNER 2")
    assert run() == ("12", 2)
    notebook.run("%%hip_group_save -n saved.h -g shared\n#define SAVED 20").succeeded()
    assert run() == ("22", 3)


def test_a_group_is_built_with_the_shared_one_and_no_other(notebook):
    for name, group, code in [
        ("value.hpp", "shared", "#define VALUE 1"),
        ("part.cpp", "shared", "int shared() { return 20; }"),
        ("value.hpp", "mine", "#define VALUE 3"),
        ("part.cpp", "mine", "int own() { return 100; }"),
        (
            "a.cu",
            "mine",
            "#include <value.hpp>\nint own(), shared();" + printing("own()+shared()+VALUE"),
        ),
        ("b.hip", "other", "#error not this one"),
    ]:
        notebook.run(f"%%hip_group_save --name {name} --group {group}\n{code}").succeeded()
    assert notebook.run("%hip_group_run --group mine").succeeded().stdout == "123"

    for _ in range(2):
        notebook.run("%hip_group_delete --group mine").succeeded()
    notebook.run("%hip_group_run -g mine").failed("no group 'mine'", "'other', 'shared'")
    notebook.run("%%hip_group_save -n a.cuh -g headers\n// none").succeeded()
    notebook.run("%hip_group_run -g headers").failed("only headers")


def test_the_target_follows_the_agent(notebook):
    cell = r"""
#include <hip/hip_runtime.h>
__global__ void show() { printf("%d\n", warpSize); }
int main() {
  for (int device = 0; hipSetDevice(device) == hipSuccess; ++device)
    show<<<1, 1>>>(), (void)hipDeviceSynchronize();
}"""
    notebook.setenv("HIPSTATE_AGENTS", "soft:gfx1030,soft:gfx906")
    assert notebook.run("%%hip" + cell).succeeded().stdout == "32\n64\n"
    notebook.run("%%hip --disasm absent" + cell).failed("no function matches `absent`")
    notebook.run("%%hip --agents gpu" + cell).failed("`gpu` is not an agent")


def test_names_and_arguments_stay_text(notebook):
    text = "a  b; `touch x` $(touch y) 'c' > z.o"
    name, group = 'it\'s "$(touch n)"; é.hip', "`touch g` *"
    code = printing('TEXT "|" __FILE__', "s")
    notebook.run(f"%%hip_group_save -n {shlex.quote(name)} -g {shlex.quote(group)}{code}")
    arguments = shlex.join(["-O1", f'-DTEXT="{text}"'])
    result = notebook.run(f"%hip_group_run -g {shlex.quote(group)} -c {shlex.quote(arguments)}")
    assert result.succeeded().stdout == f"{text}|{name}"
    notebook.run('%%hip -c "--offload-arch=gfx90a;touch${IFS}t"' + MAIN).failed("to a shell")
    assert list(notebook.folder.iterdir()) == []


def test_arguments_take_defaults_variables_and_archives(notebook):
    (notebook.folder / "seven.c").write_text("int seven(void) { return 7; }")
    notebook.run("!cc -c seven.c && ar rc libseven.a seven.o").succeeded()
    cell = '\nextern "C" int seven();' + printing("seven() * N")
    notebook.run("hipstate.set_defaults(compiler_args='-DN=2 libseven.a'); n = 3").succeeded()
    assert notebook.run("%%hip" + cell).succeeded().stdout == "14"
    assert notebook.run('%%hip -c "-DN={n} -L. -lseven"' + cell).succeeded().stdout == "21"


@pytest.mark.parametrize("language", ["hip", "cuda"])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("_group_save -g g -n a.txt", "must end in one of .hip, .cu, .cpp, .h, .hpp, .cuh"),
        ("_group_save -g g -n .h", "must end in"),
        ("_group_save -g g -n ../a.h", "has a path in it"),
        ("_group_save -g g -n /tmp/a.h", "has a path in it"),
        ("_group_save -g g -n 'dir\\a.h'", "has a path in it"),
        ("_group_save -g .. -n a.h", "has a path in it"),
        ("_group_save -g '' -n a.h", "1 to 255 bytes"),
        (f"_group_save -g g -n {'a' * 300}.h", "1 to 255 bytes"),
        ("_group_save -n a.h", "-g/--group"),
        (" --fast", "unrecognized arguments: --fast"),
        (" -c", "expected one argument"),
        (' -c "-O1', "no closing quotation"),
    ],
)
def test_bad_lines_are_refused(notebook, language, line, cause):
    notebook.run(f"%%{language}{line}{MAIN}").failed(cause)


def test_help_lists_the_flags(notebook):
    assert "--compiler-args" in notebook.run("%hip_group_run --help").succeeded().stdout


def test_a_missing_compiler_is_named(notebook):
    (notebook.folder / "bin").mkdir()
    (notebook.folder / "bin/hipstate").symlink_to(shutil.which("hipstate"))
    notebook.setenv("PATH", notebook.folder / "bin")
    notebook.run("%%hip" + MAIN).failed("hipcc was not found", "apt-get install hipcc")
