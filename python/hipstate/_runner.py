"""Takes a cell's sources through compiler, agent and reports."""

import sys
import threading
import timeit
from collections.abc import Sequence
from pathlib import Path

from IPython.core.error import UsageError
from IPython.core.magics.execution import TimeitResult

from . import _agents, _compilers, _cuda_as_hip, _cuda_limits, _process, _profile, _tools, _views
from ._agents import Agents
from ._builds import Builds
from ._errors import ProgramError
from ._options import RunOptions
from ._sources import Source

_TIMED_RUNS = 7
_PATIENCE_SECONDS = 10


class Runner:
    """Runs the programs of one notebook."""

    def __init__(self) -> None:
        self._builds = Builds()
        self._last_remark = ""

    def hip(self, sources: Sequence[Source], options: RunOptions) -> None:
        agents = _agents.for_hip(options.agents)
        recipe = _compilers.hipcc(sources, agents.targets, options.compiler_args)
        if agents.remark and agents.remark != self._last_remark:
            self._last_remark = agents.remark
            sys.stderr.write(agents.remark)
        _on_hipstate(self._builds.program(recipe), agents, options, options.profiler_args)

    def cuda(self, sources: Sequence[Source], options: RunOptions) -> None:
        names_target = _compilers.names_target(options.compiler_args)
        agents = _agents.for_cuda(options.agents, names_target=names_target)
        if agents.are_nvidia:
            recipe = _compilers.nvcc(sources, agents.targets, options.compiler_args)
            return _on_nvidia(self._builds.program(recipe), options)
        reason = "there is no NVIDIA GPU, so " if agents.are_default else ""
        _say(f"{reason}this CUDA code is built as HIP and runs on {agents}")
        if options.profile and options.profiler_args:
            _say(f"the profile is hipstate's, so the arguments for {options.profiler} are not used")
        program = _cuda_as_hip.program(self._builds, sources, agents.targets, options.compiler_args)
        hint = threading.Timer(_PATIENCE_SECONDS, _say, [_cuda_limits.LOCKS])
        if not options.timeit and any(_cuda_limits.takes_lock(it.code) for it in sources):
            hint.start()
        try:
            _on_hipstate(program, agents, options, [])
        finally:
            hint.cancel()


def _on_hipstate(
    program: Path, agents: Agents, options: RunOptions, profiler_args: Sequence[str]
) -> None:
    _views.show(program, options)
    command = [_tools.find("hipstate"), "run", f"--agents={agents.choice}"]
    # A cell is often only the host's part of a lesson, and the report says that no kernel ran.
    command += ["--sanitize", "--allow-no-hip"] * options.sanitize
    if not options.profile:
        return _execute([*command, "--", program], options)
    _check(_profile.run([*command, "--profile", *profiler_args, "--", program]))


def _on_nvidia(program: Path, options: RunOptions) -> None:
    if options.profile and options.sanitize:
        raise UsageError("on an NVIDIA GPU, --profile and --sanitize each need a run of their own")
    _views.show(program, options)
    tool = []
    if options.sanitize:
        tool = [_tools.find("compute-sanitizer"), "--error-exitcode=1"]
    elif options.profile:
        bare = ["profile", "--stats=true"] if options.profiler == "nsys" else []
        tool = [_tools.find(options.profiler), *(options.profiler_args or bare)]
    _execute([*tool, program], options)


def _execute(command: _process.Command, options: RunOptions) -> None:
    if not options.timeit:
        return _check(_process.show(command))

    def once() -> None:
        finished = _process.capture(command)
        if finished.status != 0:
            sys.stdout.write(finished.stdout)
            sys.stderr.write(finished.stderr)
        _check(finished.status)

    timer = timeit.Timer(once)
    loops, _ = timer.autorange()
    runs = timer.repeat(_TIMED_RUNS, loops)
    print(TimeitResult(loops, _TIMED_RUNS, min(runs) / loops, max(runs) / loops, runs, 0, 3))


def _check(status: int) -> None:
    if status != 0:
        raise ProgramError(f"the program {_process.describe(status)}")


def _say(message: str) -> None:
    print(f"hipstate: {message}", file=sys.stderr, flush=True)
