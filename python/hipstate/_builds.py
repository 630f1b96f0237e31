"""Compiles each program once."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import _process
from ._compilers import FOLDER, PROGRAM, Recipe
from ._errors import ProgramError

_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">\n]+)', re.MULTILINE)
_CODE = (".hip", ".cu", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".cuh")
_VARIABLES = ("HIP", "ROCM", "NVCC", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")


class Builds:
    """The programs of one notebook, in a folder that lasts as long as it runs."""

    def __init__(self) -> None:
        self._root = tempfile.TemporaryDirectory(prefix="hipstate-")

    def program(self, recipe: Recipe) -> Path:
        """Build a program unless that has been done, and show the compiler's messages."""
        folder = Path(self._root.name, _key(recipe))
        log = folder / "log"
        if log.exists():
            sys.stderr.write(log.read_text(encoding="utf-8"))
            return folder / PROGRAM
        try:
            log.write_text(_compile(recipe, folder), encoding="utf-8")
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return folder / PROGRAM


def _compile(recipe: Recipe, folder: Path) -> str:
    for name, text in recipe.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", errors="replace")
    command = [word.replace(FOLDER, str(folder)) for word in recipe.command]
    environment = {**recipe.environment, "TMPDIR": str(folder)}
    parts: list[str] = []
    status = _process.run(command, parts.append, parts.append, environment=environment)
    messages = "".join(parts)
    sys.stderr.write(messages)
    compiler = Path(command[0]).name
    if status != 0:
        raise ProgramError(f"the code did not compile: {compiler} {_process.describe(status)}")
    if not os.access(folder / PROGRAM, os.X_OK):
        raise ProgramError(
            f"{compiler} made no program that can run in {folder}; "
            "leave out flags such as -c and -o, and keep TMPDIR off noexec mounts"
        )
    return messages


def _key(recipe: Recipe) -> str:
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    stamps = []
    for path in sorted(_outside_files(recipe)):
        file = path.stat()
        stamps.append((path, file.st_mtime_ns, file.st_size))
    return hashlib.sha256(ascii((recipe, variables, stamps)).encode()).hexdigest()[:16]


def _outside_files(recipe: Recipe) -> set[Path]:
    """The compiler, the files that its arguments name, and the user's headers that are included."""
    words = [word for word in recipe.command if FOLDER not in word]
    for name, text in recipe.files.items():
        words += [re.sub(r"\\(.)", r"\1", text[1:-2])] * name.endswith(".args")
    folders = [".", *_values(words, "-I", "-isystem", "-iquote", "--include-path")]
    libraries = [
        f"{folder}/lib{name}{suffix}"
        for folder in _values(words, "-L", "--library-path")
        for name in _values(words, "-l", "--library")
        for suffix in (".a", ".so")
    ]
    found = {Path(word).resolve() for word in words + libraries if os.path.isfile(word)}

    def includes(text: str, *beside: str) -> list[Path]:
        names = _INCLUDE.findall(text)
        paths = [Path(folder, name) for name in names for folder in (*beside, *folders)]
        return [path.resolve() for path in paths if os.path.isfile(path)]

    unread = [path for path in found if path.suffix in _CODE]
    unread += [path for text in recipe.files.values() for path in includes(text)]
    read: set[Path] = set()
    while unread:
        path = unread.pop()
        if path not in read and os.access(path, os.R_OK):
            read.add(path)
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            unread += includes(text, str(path.parent))
    return found | read


def _values(words: Sequence[str], *flags: str) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""], strict=True):
        for flag in filter(word.startswith, flags):
            yield from (word[len(flag) :].removeprefix("=") or following).split(",")
