"""Recognises what a CUDA cell cannot have without an NVIDIA GPU."""

import re

_ERROR = re.compile(r"^(?:(.+?:\d+):\d+: |\S+: )?(?:fatal )?error: (.*)", re.MULTILINE)
_INCLUDED = re.compile(r"^In file included from ([^/<].*:\d+):$", re.MULTILINE)

_UNKNOWN = "(?:undeclared identifier|unknown type name|no template named|no member named|undefined)"


def _names(pattern: str) -> str:
    return f"{_UNKNOWN}[^']* '(?:{pattern})'"


def _headers(pattern: str) -> str:
    return f"'(?:{pattern})' file not found"


# A library of NVIDIA's, a header of its twin, the twin, and the twin's package in Debian and ROCm.
_TWINS = [
    ("Thrust", r"thrust/rocthrust_version\.hpp", "rocThrust", "rocthrust-dev"),
    ("CUB", r"hipcub/hipcub\.hpp", "hipCUB", "hipcub-dev"),
    ("cuRAND", r"rocrand/\w+\.h", "rocRAND", "rocrand-dev"),
    ("cuBLAS", r"hipblas/hipblas\.h", "hipBLAS", "hipblas-dev"),
]

# What needs an NVIDIA GPU, by the errors that it causes.
_LACKING = {
    "inline PTX": (
        r"constraint '.*' in asm|in inline assembly string|invalid instruction"
        r"|invalid operand (?:for instruction|in inline asm)|unknown directive"
        r"|couldn't allocate (?:input|output) reg"
    ),
    "tensor cores (mma.h)": _headers(r"(?:crt/)?mma\.h") + "|" + _names("nvcuda|wmma"),
    "dynamic parallelism": r"reference to __global__ function .* in __(?:global|device)__ function",
    "conditional nodes of graphs": _names(r"cudaGraph\w*Cond\w+|cudaGraph(?:AddNode|NodeParams)"),
    "a cubemap's gradients": _names(r"texCubemap(?:Layered)?Grad"),
    "the driver API": _names(r"CU(?:result|device\w*|context|module|function|stream)|cuInit")
    + "|"
    + _headers(r"\w*drvapi\w*\.h"),
    "thread block clusters": _names(r"__cluster_dims__|this_cluster|cluster_group"),
    "launch attributes": _names(r"cudaLaunch(?:Config_t|Attribute\w*|KernelEx\w*)"),
    "memory shared between processes": _names(r"cudaIpc\w+"),
    "{}": _headers(
        r"((?:cufft|cusparse|cusolver|cudnn|cublas[LX]t|cutensor|cupti|nccl|npp|nvml|nvrtc"
        r"|nvjpeg|cuda_fp[468]|cuda_awbarrier|cuda_\w+_interop)\w*\.h|(?:cuda|cutlass|cute)/.+)"
    ),
}

_REFERENCES = "no template named '(?:texture|surface)'|" + _names(r"cuda(?:Bind|Unbind)\w+")

LOCKS = (
    "still running. The lanes of a warp run in step here, so one that waits for a lock held in its "
    "own warp waits for ever; let one thread of each warp or block take the lock"
)


def takes_lock(code: str) -> bool:
    return bool(
        re.search(r"atomicCAS\w*\([^;]*,\s*0\w*\s*,\s*1\w*\s*\)|atomicExch[^;]*, *0\)", code)
    )


def explain(messages: str) -> str | None:
    """One line to show in place of the messages, if they come of such a thing."""
    for error in _ERROR.finditer(messages):
        if cause := _cause(error[2]):
            # The error may be in a header of ours, or in generated code.
            places = [*_INCLUDED.findall(messages, 0, error.start()), error[1] or ""]
            own = [place for place in places if place and not place.startswith(("/", "<"))]
            return f"{own[-1]}: {cause}" if own else cause
    return None


def _cause(error: str) -> str | None:
    for library, header, twin, package in _TWINS:
        if re.search(_headers(header), error):
            return (
                f"without an NVIDIA GPU, {library} needs {twin}: install lib{package} "
                f"on Debian or Ubuntu, or {package} from ROCm"
            )
    if re.search(_headers(r"omp\.h"), error):
        return "OpenMP needs clang's runtime for it: install libomp-dev on Debian or Ubuntu"
    if re.search(_REFERENCES, error):
        return "CUDA 12 dropped texture and surface references: use cudaCreateTextureObject"
    for what, pattern in _LACKING.items():
        if found := re.search(pattern, error):
            named = what.format(*found.groups())
            return f"{named} cannot be used without an NVIDIA GPU"
    return None
