"""Triton's matrix product of `f32` or `f16`, timed in turn with the OpenBLAS sgemm in NumPy."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parents[2] / "tests/run/stacks"))

import numpy as np
import triton
import triton.language as tl
from without_torch import Dev, hip, ok

SIDE, TILE = 1024, 128


@triton.jit
def gemm(a, b, c, side, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    a += rows[:, None] * side + tl.arange(0, DEPTH)[None, :]
    b += tl.arange(0, DEPTH)[:, None] * side + columns[None, :]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for _ in range(0, side, DEPTH):
        sums = tl.dot(tl.load(a), tl.load(b), sums, input_precision="ieee")
        a += DEPTH
        b += DEPTH * side
    tl.store(c + rows[:, None] * side + columns[None, :], sums)


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Milliseconds on the wall clock and on the CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return 1e3 * (time.perf_counter() - wall), 1e3 * (time.process_time() - cpu)


def main(kind: str) -> None:
    dtype, depth = {"f32": (np.float32, 32), "f16": (np.float16, 64)}[kind]
    factors = np.random.default_rng(1).standard_normal((2, SIDE, SIDE)).astype(dtype)
    a, b = factors.astype(np.float32)
    c = np.zeros_like(a)
    arrays = Dev(factors[0]), Dev(factors[1]), Dev(c)

    def launch() -> None:
        code = gemm[SIDE // TILE, SIDE // TILE](*arrays, SIDE, TILE, depth).asm["amdgcn"]
        ok(hip.hipDeviceSynchronize())
        assert "v_mfma" in code or "v_wmma" in code

    runs = [timed(launch) + timed(lambda: np.matmul(a, b, out=c)) for _ in range(7)]
    np.testing.assert_allclose(arrays[2].get(), c, atol=1e-3)
    print(kind, "wall={} cpu={} twin_wall={} twin_cpu={}".format(*np.min(runs, 0)))
    print("PASS")


main(sys.argv[1])
