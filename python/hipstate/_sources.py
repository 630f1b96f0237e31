"""The files that cells have saved, by group."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from IPython.core.error import UsageError

SHARED = "shared"
_UNITS = (".hip", ".cu", ".cpp")
_HEADERS = (".h", ".hpp", ".cuh")
_LONGEST_NAME = 255


@dataclass(frozen=True)
class Source:
    """A cell's code, under the name that messages give it."""

    name: str
    code: str
    # Where the code starts in its cell.
    first_line: int

    def __post_init__(self) -> None:
        _check_name("file", self.name)
        if self.suffix not in _UNITS + _HEADERS:
            endings = ", ".join(_UNITS + _HEADERS)
            raise UsageError(f"the file name {self.name!r} must end in one of {endings}")

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix

    @property
    def is_unit(self) -> bool:
        """Whether it is compiled, and not only included."""
        return self.suffix in _UNITS

    @property
    def text(self) -> str:
        """The code, marked so that compilers and line tables use the cell's line numbers."""
        name = self.name.replace('"', r"\"")
        code = self.code.removeprefix("\ufeff")
        return f'#line {self.first_line} "{name}"\n{code}\n'


class Groups:
    """The saved files of one language."""

    def __init__(self) -> None:
        self._groups: dict[str, dict[str, Source]] = {}

    def save(self, group: str, source: Source) -> None:
        _check_name("group", group)
        self._groups.setdefault(group, {})[source.name] = source

    def delete(self, group: str) -> None:
        _check_name("group", group)
        self._groups.pop(group, None)

    def shared(self) -> list[Source]:
        return list(self._groups.get(SHARED, {}).values())

    def program(self, group: str) -> list[Source]:
        """The shared files, and then the group's, whose headers hide those of the same name."""
        _check_name("group", group)
        if group not in self._groups:
            known = ", ".join(map(repr, sorted(self._groups)))
            raise UsageError(
                f"there is no group {group!r}; "
                + (f"the groups are {known}" if known else "none has been saved")
            )
        own = list(self._groups[group].values())
        if not any(source.is_unit for source in own):
            raise UsageError(f"the group {group!r} has only headers, so nothing to compile")
        return own if group == SHARED else self.shared() + own


def _check_name(kind: str, name: str) -> None:
    if name in (".", "..") or re.search(r"[/\\]", name):
        raise UsageError(f"the {kind} name {name!r} has a path in it; give a plain name")
    if not name or not name.isprintable() or len(name.encode()) > _LONGEST_NAME:
        raise UsageError(f"the {kind} name {name!r} must be 1 to {_LONGEST_NAME} bytes of text")
