"""Finds the programs that cells need, and says how to get one that is missing."""

import functools
import os
import shutil
from contextlib import suppress
from glob import glob
from importlib import metadata

from ._errors import CellError

_TOOLKIT = "install the CUDA Toolkit (https://developer.nvidia.com/cuda-downloads)"
_ADVICE = {
    "hipstate": "install the hipstate wheel again, or put the command on PATH",
    "hipcc": "run `sudo apt-get install hipcc` on Debian or Ubuntu, or install ROCm",
    "nvcc": f"{_TOOLKIT}, or add `--agents soft` to run the cell as HIP on the CPU",
    "ncu": f"{_TOOLKIT}, which has Nsight Compute",
    "nsys": f"{_TOOLKIT}, which has Nsight Systems",
    "compute-sanitizer": f"{_TOOLKIT}, or add `--agents soft` to use hipstate's sanitizer",
}


def find(name: str) -> str:
    """The path of a program on PATH, or else in its vendor's usual folders."""
    if name == "hipstate" and (own := _own_command()):
        return own
    variables = ("ROCM_PATH", "CUDA_HOME", "CUDA_PATH")
    roots = [*filter(None, map(os.environ.get, variables)), "/opt/rocm", "/usr/local/cuda"]
    folders = [*os.get_exec_path(), *(f"{root}/bin" for root in roots)]
    for pattern in ("/opt/nvidia/nsight-compute/*", "/opt/nvidia/nsight-systems/*/bin"):
        folders += sorted(glob(pattern), reverse=True)
    path = shutil.which(name, path=os.pathsep.join(folders))
    if path is None:
        raise CellError(f"{name} was not found; {_ADVICE[name]}")
    return path


@functools.cache
def _own_command() -> str | None:
    """The wheel's own. A kernel often runs without its environment's `bin` on PATH."""
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("hipstate") or []:
            if file.parts[-2:] == ("bin", "hipstate") and os.path.isfile(str(file.locate())):
                return os.path.normpath(str(file.locate()))
    return None
