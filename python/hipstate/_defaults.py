"""What a cell takes for the flags that it does not give."""

PROFILERS = ("ncu", "nsys")

defaults = {"compiler_args": "", "profiler_args": "", "profiler": "ncu"}


def set_defaults(
    profiler: str | None = None, compiler_args: str | None = None, profiler_args: str | None = None
) -> None:
    """Set ``--profiler``, ``--compiler-args`` or ``--profiler-args`` for all later cells.

    A value that is left out stays as it was. A cell's own flag replaces the default.
    """
    if profiler is not None and profiler not in PROFILERS:
        raise ValueError(f"{profiler!r} is not a profiler; they are {' and '.join(PROFILERS)}")
    given = {"profiler": profiler, "compiler_args": compiler_args, "profiler_args": profiler_args}
    defaults.update((name, value) for name, value in given.items() if value is not None)
