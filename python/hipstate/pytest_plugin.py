"""Under ``hipstate run --sanitize pytest``, fails each test that has a finding."""

import ctypes
import os
from collections.abc import Generator
from typing import Any

import pytest

_Receiver = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


def _take_findings() -> str:
    """Wait for the device, and return the report of what was found since the last call."""
    if "HIPSTATE_JOURNAL" not in os.environ:
        return ""
    try:
        runtime = ctypes.CDLL("libhipstate.so.0", mode=os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        # Nothing has loaded HIP yet.
        return ""
    parts: list[bytes] = []
    receiver = _Receiver(lambda text, size: parts.append(ctypes.string_at(text, size)))
    runtime.hipstate_private_take_findings(receiver)
    return b"".join(parts).decode()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    """Fail the set-up, the call or the teardown that has just ended, whatever else came of it."""
    report: pytest.TestReport = (yield).get_result()
    findings = _take_findings()
    if not findings:
        return
    if report.failed:
        report.sections.append(("hipstate's sanitizer", findings))
    else:
        report.outcome, report.longrepr = "failed", findings
        vars(report).pop("wasxfail", None)
