"""A real Jupyter kernel with the extension loaded. `hipstate` must be on PATH."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

PATIENCE = 600


@dataclass
class Result:
    stdout: str = ""
    stderr: str = ""
    displays: list = field(default_factory=list)
    traceback: str = ""
    status: str = ""

    def succeeded(self):
        assert self.status == "ok", self
        return self

    def failed(self, *parts):
        assert self.status == "error", self
        for part in parts:
            assert part in self.stderr + self.traceback, self
        assert "Traceback" not in self.traceback
        return self


class Notebook:
    def __init__(self, folder):
        self.folder = folder
        self.manager, self.client = start_new_kernel(cwd=folder, startup_timeout=PATIENCE)

    def run(self, cell, on_output=lambda result: None):
        result = Result()

        def note(message):
            kind, content = message["msg_type"], message["content"]
            if kind == "stream":
                setattr(result, content["name"], getattr(result, content["name"]) + content["text"])
                on_output(result)
            elif kind == "display_data":
                result.displays.append(content["data"])
            elif kind == "error":
                result.traceback = "\n".join(content["traceback"])

        reply = self.client.execute_interactive(
            cell, output_hook=note, timeout=PATIENCE, stop_on_error=False
        )
        result.status = reply["content"]["status"]
        return result

    def setenv(self, name, value):
        self.run(f"os.environ[{name!r}] = {str(value)!r}").succeeded()

    def script(self, name, body):
        """Puts a shell script first on the kernel's PATH."""
        path = self.folder / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session", autouse=True)
def environment(repository, tmp_path_factory):
    assert shutil.which("hipstate"), "build the command, and put its folder on PATH"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(repository / "python"), prepend=os.pathsep)
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        patch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
        patch.delenv("HIPSTATE_AGENTS", raising=False)
        yield


@pytest.fixture(scope="session")
def kernel(environment, tmp_path_factory):
    notebook = Notebook(tmp_path_factory.mktemp("kernel"))
    notebook.run("import os, hipstate; original = dict(os.environ)").succeeded()
    yield notebook
    notebook.close()


@pytest.fixture
def notebook(kernel, tmp_path):
    """The kernel in an empty folder, with no groups, builds or defaults."""
    kernel.folder = tmp_path
    kernel.run(
        f"os.chdir({str(tmp_path)!r}); os.environ.clear(); os.environ.update(original)\n"
        "hipstate.set_defaults('ncu', '', '')\n"
        "%reload_ext hipstate"
    ).succeeded()
    kernel.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    return kernel


@pytest.fixture
def own_notebook(environment, tmp_path):
    """A kernel that the test may kill."""
    notebook = Notebook(tmp_path)
    notebook.run("%load_ext hipstate").succeeded()
    yield notebook
    notebook.close()
