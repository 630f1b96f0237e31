"""The magics and their flags beside their record. `HIPSTATE_RECORD=1` records additions."""

import inspect
import os
import re

from IPython.core.interactiveshell import InteractiveShell

import hipstate


def test_the_magics_are_as_recorded(repository, tmp_path, capsys):
    shell = InteractiveShell(ipython_dir=str(tmp_path))
    magics = shell.magics_manager.magics
    built_in = {kind: set(names) for kind, names in magics.items()}
    hipstate.load_ipython_extension(shell)

    found = set(hipstate.__all__)
    parameters = enumerate(inspect.signature(hipstate.set_defaults).parameters)
    found.update(f"set_defaults {position} {name}" for position, name in parameters)
    for kind, mark in (("line", "%"), ("cell", "%%")):
        for name in magics[kind].keys() - built_in[kind]:
            magics[kind][name]("--help")
            flags = re.findall(r"(?:^ +|, )(--?[a-z-]+)", capsys.readouterr().out, re.MULTILINE)
            found.update(f"{mark}{name} {flag}" for flag in flags)

    path = repository / "tests/surface/recorded/python.txt"
    assert set(path.read_text().splitlines()) - found == set()
    if "HIPSTATE_RECORD" in os.environ:
        path.write_text("".join(f"{line}\n" for line in sorted(found)))
    assert found == set(path.read_text().splitlines())
