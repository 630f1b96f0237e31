"""What Triton otherwise takes from PyTorch: a driver, which importing this sets, and arrays."""

import ctypes

import numpy as np
import triton
from triton.backends.amd import driver as amd

hip = ctypes.CDLL(amd._get_path_to_hip_runtime_dylib())


def ok(code):
    if code:
        raise RuntimeError(f"HIP error {code}")


class NoTorch(amd.HIPDriver):
    def __init__(self):
        self.utils, self.launcher_cls = amd.HIPUtils(), amd.HIPLauncher
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device=None: 0
        self.set_current_device = lambda device: None


triton.runtime.driver.set_active(NoTorch())


class Dev:
    def __init__(self, a):
        self.host = np.ascontiguousarray(a)
        self.dtype = self.host.dtype.name
        self.p, self.size = ctypes.c_void_p(), ctypes.c_size_t(a.nbytes)
        ok(hip.hipMalloc(ctypes.byref(self.p), self.size))
        ok(hip.hipMemcpy(self.p, ctypes.c_void_p(self.host.ctypes.data), self.size, 1))

    def data_ptr(self):
        return self.p.value

    def get(self):
        out = np.empty_like(self.host)
        ok(hip.hipMemcpy(ctypes.c_void_p(out.ctypes.data), self.p, self.size, 2))
        return out
