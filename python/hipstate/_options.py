"""The flags of the magics."""

import argparse
import shlex
from dataclasses import dataclass
from typing import Any, NoReturn

from IPython.core.error import UsageError

from ._defaults import PROFILERS, defaults


@dataclass(frozen=True)
class RunOptions:
    """How to build and run a program, and what to show of it."""

    timeit: bool
    profile: bool
    profiler: str
    profiler_args: list[str]
    compiler_args: list[str]
    sanitize: bool
    agents: str | None
    # The pattern of the kernels to show. The empty one matches all.
    disasm: str | None
    cfg: str | None

    @classmethod
    def of(cls, flags: argparse.Namespace) -> "RunOptions":
        def given(name: str) -> str:
            value: str | None = getattr(flags, name, None)
            return defaults[name] if value is None else value

        return cls(
            timeit=flags.timeit,
            profile=flags.profile and not flags.timeit,
            profiler=given("profiler"),
            profiler_args=_words(given("profiler_args")),
            compiler_args=_words(given("compiler_args")),
            sanitize=flags.sanitize,
            agents=flags.agents,
            disasm=flags.disasm,
            cfg=flags.cfg,
        )


class HelpShown(Exception):
    """The line asked for help, and for nothing else."""


class Parser(argparse.ArgumentParser):
    """Reads the line of one magic."""

    def __init__(self, magic: str, description: str) -> None:
        super().__init__(magic, description=description)
        self._takes_words: set[str] = set()

    def with_group(self) -> "Parser":
        self.add_argument("-g", "--group", required=True, help="the group of files")
        return self

    def with_name(self) -> "Parser":
        self.add_argument("-n", "--name", required=True, help="the file's name, such as add.h")
        return self

    def with_run_flags(self, *, cuda: bool) -> "Parser":
        add = self.add_argument
        add("-t", "--timeit", action="store_true", help="time the program, and hide its output")
        add("-p", "--profile", action="store_true", help="show where the time goes")
        if cuda:
            add("-l", "--profiler", type=str.lower, choices=PROFILERS, help="on an NVIDIA GPU")
        self._add_words("-a", "--profiler-args", text="more arguments for the profiler")
        self._add_words("-c", "--compiler-args", text="more arguments for the compiler")
        add("--sanitize", action="store_true", help="report bad accesses and data races")
        add("--agents", metavar="LIST", help="where to run, such as soft:gfx1030")
        pattern: dict[str, Any] = {"nargs": "?", "const": "", "metavar": "KERNEL"}
        add("--disasm", **pattern, help="show the machine code of one kernel, or of all")
        add("--cfg", **pattern, help="draw the control flow of one kernel, or of all")
        return self

    def _add_words(self, *flags: str, text: str) -> None:
        self.add_argument(*flags, metavar='"ARGS"', help=text)
        self._takes_words.update(flags)

    def parse(self, line: str) -> argparse.Namespace:
        # argparse would take the value in `-c "-O1"` for a flag.
        words, joined = iter(_words(line)), []
        for word in words:
            value = next(words, None) if word in self._takes_words else None
            joined += [f"{word}={value}" if value else word] + [""] * (value == "")
        return self.parse_args(joined)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().rstrip()}")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        raise HelpShown


def _words(text: str) -> list[str]:
    if "\0" in text:
        raise UsageError(f"{text!r} has a null character")
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{str(error).lower()} in: {text}") from None
