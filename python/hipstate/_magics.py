"""The magics: the same four for HIP and for CUDA."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from ._errors import Interrupted, ProgramError
from ._options import HelpShown, Parser, RunOptions
from ._runner import Runner
from ._sources import Groups, Source


def register(shell: InteractiveShell) -> None:
    runner, position = Runner(), _Position()
    shell.events.register("pre_run_cell", position.note)
    for language in (_Language("hip", runner, position), _Language("cuda", runner, position)):
        language.register(shell)


class _Position:
    """The line of the running cell on which its code starts: IPython drops blank ones on top."""

    line = 2

    def note(self, info: Any) -> None:
        cell = info.raw_cell or ""
        self.line = 2 + cell[: len(cell) - len(cell.lstrip())].count("\n")


class _Language:
    def __init__(self, name: str, runner: Runner, position: _Position) -> None:
        self._name, self._is_cuda = name, name == "cuda"
        self._runner, self._position = runner, position
        self._groups = Groups()

    def register(self, shell: InteractiveShell) -> None:
        name, cuda = self._name, self._is_cuda
        cell = Parser(f"%%{name}", "Compile this cell with the group `shared`, and run it.")
        save = Parser(f"%%{name}_group_save", "Save this cell as a source or header in a group.")
        run = Parser(f"%{name}_group_run", "Compile a group with the group `shared`, and run it.")
        delete = Parser(f"%{name}_group_delete", "Remove a group and its files.")
        _add(shell, cell.with_run_flags(cuda=cuda), self._run_cell)
        _add(shell, save.with_name().with_group(), self._save)
        _add(shell, run.with_group().with_run_flags(cuda=cuda), self._run_group)
        _add(shell, delete.with_group(), lambda flags, _: self._groups.delete(flags.group))

    def _run_cell(self, flags: argparse.Namespace, code: str) -> None:
        source = Source("cell.cu" if self._is_cuda else "cell.hip", code, self._position.line)
        self._run([*self._groups.shared(), source], RunOptions.of(flags))

    def _save(self, flags: argparse.Namespace, code: str) -> None:
        self._groups.save(flags.group, Source(flags.name, code, self._position.line))

    def _run_group(self, flags: argparse.Namespace, _: str) -> None:
        self._run(self._groups.program(flags.group), RunOptions.of(flags))

    def _run(self, sources: list[Source], options: RunOptions) -> None:
        if not self._is_cuda:
            return self._runner.hip(sources, options)
        try:
            self._runner.cuda(sources, options)
        except ProgramError as error:
            # Notebooks for nvcc4jupyter go on after a cell that fails, such as an exercise.
            print(f"hipstate: {error}", file=sys.stderr)


def _add(
    shell: InteractiveShell, parser: Parser, action: Callable[[argparse.Namespace, str], None]
) -> None:
    def magic(line: str, cell: str = "") -> None:
        try:
            action(parser.parse(line), cell)
        except HelpShown:
            pass
        except KeyboardInterrupt:
            raise Interrupted from None

    magic.__doc__ = parser.format_help()
    kind = "cell" if parser.prog.startswith("%%") else "line"
    shell.register_magic_function(magic, kind, parser.prog.lstrip("%"))
