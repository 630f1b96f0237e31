"""Gives a CUDA cell CUDA's headers: ours, and those of ROCm's libraries under NVIDIA's names."""

import re

from . import _cuda_names, _includes
from ._compilers import FOLDER, Recipe

# Headers whose content is in another of ours, or in runtime.h, which comes first as nvcc's does.
_ALIASES = {
    "hipstate/runtime.h": """builtin_types.h cuda_runtime.h cuda_runtime_api.h cuda_profiler_api.h
        device_atomic_functions.h device_functions.h device_launch_parameters.h device_types.h
        driver_functions.h driver_types.h host_defines.h math_functions.h sm_20_atomic_functions.h
        sm_30_intrinsics.h sm_35_atomic_functions.h sm_60_atomic_functions.h sm_61_intrinsics.h
        vector_functions.h vector_types.h channel_descriptor.h cuda_surface_types.h
        cuda_texture_types.h surface_functions.h surface_indirect_functions.h surface_types.h
        texture_fetch_functions.h texture_indirect_functions.h texture_types.h""",
    "cooperative_groups.h": """cooperative_groups/memcpy_async.h cooperative_groups/reduce.h
        cooperative_groups/scan.h""",
    "cuda/atomic": "cuda/std/atomic",
    "cuda_pipeline.h": "cuda_pipeline_primitives.h",
    "cublas_v2.h": "cublas_api.h",
    "nvToolsExt.h": "nvToolsExtCudaRt.h nvtx3/nvToolsExt.h nvtx3/nvToolsExtCudaRt.h",
}

_STANDARD = re.compile(
    "cuda/std/(array|bit|cassert|cfloat|climits|cmath|complex|cstddef|cstdint|functional|limits"
    "|numeric|optional|ratio|tuple|type_traits|utility)"
)
_LIBRARY = re.compile(r"(thrust|cub)(/\w+)+\.\w+")


def add(recipe: Recipe) -> None:
    included = _includes.names(recipe)
    recipe.add_headers("cuda", "include/hipstate")
    recipe.add_headers("cuda/include", "include", nested=True)
    recipe.file("include/hipstate/hide.h", _cuda_names.hide())
    recipe.file("include/hipstate/unhide.h", _cuda_names.unhide())
    for header, aliases in _ALIASES.items():
        for alias in aliases.split():
            recipe.file(f"include/{alias}", f"#include <{header}>\n")
    for name in sorted(included):
        if standard := _STANDARD.fullmatch(name):
            recipe.file(f"include/{name}", f"#include <{standard[1]}>\n#include <hipstate/std.h>\n")
        elif _LIBRARY.fullmatch(name):
            recipe.file(f"include/{name}", _twin(name))
    recipe.command.append("-includehipstate/runtime.h")
    # Last, so that a user's copy of the samples' headers wins.
    recipe.add_headers("cuda/samples", "samples")
    recipe.command.append(f"-idirafter{FOLDER}/samples")


def _twin(name: str) -> str:
    """A header of Thrust or CUB, which reads ROCm's with HIP's own meanings of names."""
    if name.startswith("cub/"):
        return "#include <hipstate/cub.h>\n"
    twin = name.replace("/system/cuda/", "/system/hip/")
    return (
        "#pragma clang system_header\n#include <hipstate/thrust.h>\n#include <hipstate/hide.h>\n"
        f"#include_next <{twin}>\n#include <hipstate/unhide.h>\n"
    )
