"""Asks hipstate where a cell will run, since that decides how it is compiled."""

import json
import os
from dataclasses import dataclass

from . import _process, _tools
from ._errors import CellError


@dataclass(frozen=True)
class Agents:
    """Some agents, in order."""

    # What names them to `hipstate run`.
    choice: str
    kinds: list[str]
    targets: list[str]
    are_default: bool
    # Why they are the default, if that needs saying.
    remark: str

    @property
    def are_nvidia(self) -> bool:
        return "cuda" in self.kinds

    def __str__(self) -> str:
        place = "the CPU as" if self.kinds[0] == "soft" else "the GPU"
        return f"{place} {self.targets[0]}"


def for_hip(choice: str | None) -> Agents:
    agents = _list(choice or os.environ.get("HIPSTATE_AGENTS"))
    if agents.are_nvidia:
        raise CellError("hipcc makes no code for an NVIDIA GPU; use %%cuda, or `--agents soft`")
    return agents


def for_cuda(choice: str | None) -> Agents:
    """The agents that were asked for, or else the NVIDIA GPUs, or else HIP's default."""
    if choice := choice or os.environ.get("HIPSTATE_AGENTS"):
        agents = _list(choice)
        if agents.are_nvidia and set(agents.kinds) != {"cuda"}:
            raise CellError(f"a CUDA program runs on `cuda` alone or without it, not on `{choice}`")
        return agents
    try:
        return _list("cuda")
    except CellError:
        return _list(None)


def _list(choice: str | None) -> Agents:
    flags = [f"--agents={choice}"] if choice else []
    finished = _process.capture([_tools.find("hipstate"), "agents", "--json", *flags])
    if finished.status != 0:
        cause = finished.stderr.strip().removeprefix("hipstate: ")
        raise CellError(cause or f"`hipstate agents` {_process.describe(finished.status)}")
    agents = json.loads(finished.stdout)["agents"]
    kinds = [agent["kind"] for agent in agents]
    targets = list(dict.fromkeys(agent["target"] for agent in agents))
    return Agents(choice or kinds[0], kinds, targets, not choice, finished.stderr)
