"""Runs a program, passes its output on as it is written, and leaves nothing of it running."""

import codecs
import ctypes
import os
import pty
import selectors
import signal
import subprocess
import sys
import tty
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from time import monotonic

from ._errors import CellError

Command = Sequence[str | os.PathLike[str]]
Sink = Callable[[str], object]

_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.05
_prctl = ctypes.CDLL(None).prctl


@dataclass(frozen=True)
class Finished:
    """What a program left behind. A negative status is a signal."""

    status: int
    stdout: str
    stderr: str


def show_errors(text: str) -> None:
    if text:
        sys.stdout.flush()
        sys.stderr.write(text)


def show(command: Command, err: Sink = show_errors) -> int:
    """Run a program with its output in the cell, and return its status."""

    def out(text: str) -> None:
        sys.stderr.flush()
        sys.stdout.write(text)

    # Jupyter sends what is written a few times a second. A flush for each line would flood it.
    return run(command, out, err, terminal=True)


def capture(command: Command) -> Finished:
    """Run a program, and keep its output."""
    out: list[str] = []
    err: list[str] = []
    status = run(command, out.append, err.append)
    return Finished(status, "".join(out), "".join(err))


def run(
    command: Command,
    out: Sink,
    err: Sink,
    *,
    terminal: bool = False,
    environment: Mapping[str, str] | None = None,
) -> int:
    """Run a program, and return its status. On a pipe, C would hold its output back."""
    with ExitStack() as stack:
        with ExitStack() as writers:
            sinks, ends = {}, []
            for opener, sink in ((pty.openpty if terminal else os.pipe, out), (os.pipe, err)):
                reader, writer = opener()
                stack.callback(os.close, reader)
                writers.callback(os.close, writer)
                sinks[reader] = sink
                ends.append(writer)
            if terminal:
                tty.setraw(ends[0])
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=ends[0],
                    stderr=ends[1],
                    env={**os.environ, **(environment or {})},
                    start_new_session=True,
                    preexec_fn=_die_with_parent,
                )
            except OSError as error:
                raise CellError(f"cannot start {command[0]}: {error.strerror}") from None
            stack.callback(process.wait)
            stack.callback(_kill_group, process)
        _relay(process, sinks)
        return process.wait()


def describe(status: int) -> str:
    """How a program ended, to follow its name in a sentence."""
    if status >= 0:
        return f"exited with status {status}"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    return f"was killed by {name} ({signal.strsignal(-status)})"


def _relay(process: subprocess.Popen[bytes], sinks: Mapping[int, Sink]) -> None:
    with selectors.DefaultSelector() as selector:
        for reader in sinks:
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            selector.register(reader, selectors.EVENT_READ, decoder)
        last_output = monotonic()
        while selector.get_map():
            for key, _ in selector.select(_POLL_SECONDS):
                data = b""
                with suppress(OSError):  # A terminal ends with EIO.
                    data = os.read(key.fd, 1 << 16)
                if text := key.data.decode(data, final=not data):
                    sinks[key.fd](text)
                if not data:
                    selector.unregister(key.fd)
                last_output = monotonic()
            # Its children may keep the streams open.
            if process.poll() is not None:
                _kill_group(process)
                if monotonic() - last_output > 1:
                    return


def _die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
