"""Shows a program's machine code and control-flow graphs in the cell."""

import html
import sys
from pathlib import Path

from IPython.display import display

from . import _process, _tools
from ._errors import CellError
from ._options import RunOptions


def show(program: Path, options: RunOptions) -> None:
    if options.disasm is not None:
        text = _disasm(program, options.disasm, "--lines")
        box = '<pre style="max-height: 40em; overflow: auto; white-space: pre">{}</pre>'
        display({"text/plain": text, "text/html": box.format(html.escape(text))}, raw=True)
    if options.cfg is not None:
        svg = _disasm(program, options.cfg, "--cfg=svg")
        display({"text/plain": "<control-flow graph>", "image/svg+xml": svg}, raw=True)


def _disasm(program: Path, pattern: str, flag: str) -> str:
    flags = [flag, f"--kernel={pattern}"] if pattern else [flag]
    finished = _process.capture([_tools.find("hipstate"), "disasm", *flags, program])
    remarks = finished.stderr.replace(f"{program}: ", "")
    if finished.status != 0:
        raise CellError(remarks.strip().removeprefix("hipstate: "))
    sys.stderr.write(remarks)
    return finished.stdout
