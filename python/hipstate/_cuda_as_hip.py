"""Builds CUDA C++ with hipcc: cuda/runtime.h renames the calls, and this renames nvcc's flags."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from . import _compilers
from ._compilers import Recipe
from ._sources import Source

_T = TypeVar("_T")

# CUDA's headers, and HIP's. runtime.h is included first, as nvcc includes its own.
_HEADERS = {
    "cuda.h": None,
    "cuda_runtime.h": None,
    "cuda_runtime_api.h": None,
    "cuda_profiler_api.h": None,
    "device_functions.h": None,
    "device_launch_parameters.h": None,
    "driver_types.h": None,
    "vector_functions.h": None,
    "vector_types.h": None,
    "cooperative_groups.h": "hip/hip_cooperative_groups.h",
    "cuda_fp16.h": "hip/hip_fp16.h",
}

# nvcc's flags that have no value, and clang's.
_SWITCHES = {
    ("-G", "--device-debug"): ["-g", "-O0"],
    ("--debug",): ["-g"],
    ("-use_fast_math", "--use_fast_math"): ["-ffast-math"],
    ("--disable-warnings",): ["-w"],
    ("-res-usage", "--resource-usage"): ["-Rpass-analysis=kernel-resource-usage"],
    ("-lineinfo", "--generate-line-info", "-Wno-deprecated-gpu-targets"): [],
    ("-extended-lambda", "--extended-lambda"): [],
    ("-expt-extended-lambda", "--expt-extended-lambda"): [],
    ("-expt-relaxed-constexpr", "--expt-relaxed-constexpr"): [],
    ("-lcuda", "-lcudart", "-lcudadevrt"): [],
}

# Those that have a value or a list of them, and what goes before each for clang.
_PREFIXES = {
    ("-O", "--optimize"): "-O",
    ("-std", "--std"): "-std=",
    ("-D", "--define-macro"): "-D",
    ("-U", "--undefine-macro"): "-U",
    ("-I", "--include-path"): "-I",
    ("-L", "--library-path"): "-L",
    ("-l", "--library"): "-l",
    ("--system-include",): "-isystem",
    ("--pre-include",): "-include",
    ("-Xlinker", "--linker-options"): "-Wl,",
}

# Those that have a value, and the values that mean something to clang.
_CHOICES: dict[tuple[str, ...], dict[str, list[str]]] = {
    ("-rdc", "--relocatable-device-code"): {"true": ["-fgpu-rdc"]},
    ("-fmad", "--fmad"): {"false": ["-ffp-contract=off"]},
    ("-ftz", "--ftz"): {"true": ["-fgpu-flush-denormals-to-zero"]},
    ("-default-stream", "--default-stream"): {"per-thread": ["-fgpu-default-stream=per-thread"]},
    ("-Werror", "--Werror"): {"all-warnings": ["-Werror"]},
    ("-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"): {},
    ("-Xptxas", "--ptxas-options", "-Xcudafe", "-diag-suppress", "--diag-suppress"): {},
    ("-maxrregcount", "--maxrregcount", "-prec-div", "--prec-div"): {},
    ("-prec-sqrt", "--prec-sqrt", "-ccbin", "--compiler-bindir", "-cudart", "--cudart"): {},
}


def recipe(sources: Sequence[Source], targets: Sequence[str], arguments: Sequence[str]) -> Recipe:
    # CUDA's calls do not ask to be checked, as HIP's do.
    result = _compilers.hipcc(sources, targets, ["-Wno-unused-result", *_for_clang(arguments)])
    for name, header in _HEADERS.items():
        result.file(f"include/{name}", _including(header) if header else "")
    result.add_headers("cuda", "include/hipstate")
    result.command.append("-includehipstate/runtime.h")
    return result


def _including(header: str) -> str:
    """HIP's own code must see the real platform, and the real size of a wave."""
    macros = ("warpSize", "__CUDACC__", "__CUDA_ARCH__")
    hide = "".join(f'#pragma push_macro("{name}")\n#undef {name}\n' for name in macros)
    restore = "".join(f'#pragma pop_macro("{name}")\n' for name in macros)
    return f"{hide}#define warpSize hip_warpSize\n#include <{header}>\n{restore}"


def _for_clang(arguments: Sequence[str]) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        flag, _, attached = word.partition("=")
        if (same := _look_up(_SWITCHES, word)) is not None:
            yield from same
        elif (prefix := _look_up(_PREFIXES, flag)) is not None:
            value = attached or next(words, "")
            yield from (prefix + it for it in ([value] if prefix == "-D" else value.split(",")))
        elif (choices := _look_up(_CHOICES, flag)) is not None:
            yield from choices.get(attached or next(words, ""), [])
        elif flag in ("-Xcompiler", "--compiler-options"):
            yield from filter(None, re.split("[, ]", attached or next(words, "")))
        elif word.startswith(("-I", "-L", "-l")):
            yield from (word[:2] + it for it in word[2:].split(","))
        else:
            yield word


def _look_up(table: dict[tuple[str, ...], _T], flag: str) -> _T | None:
    return next((value for flags, value in table.items() if flag in flags), None)
