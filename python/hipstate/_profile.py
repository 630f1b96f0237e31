"""Shows a run's profile as a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def shown(arguments: Sequence[str], folder: Path) -> Iterator[list[str]]:
    yield ["--profile", *arguments]
