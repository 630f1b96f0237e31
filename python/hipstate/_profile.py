"""Shows the report of `hipstate run --profile` as the notebook's own tables."""

import html
import re
from collections.abc import Iterator

from IPython.display import display

from . import _process

_TITLE = "hipstate: profile"


def run(command: _process.Command) -> int:
    """Run a program that is being profiled, and return its status."""
    held: list[str] = []

    def err(text: str) -> None:
        # The report is written in one piece, after all that the program wrote.
        before, title, after = ("", text, "") if held else text.partition(_TITLE)
        _process.show_errors(before)
        held.extend(filter(None, (title, after)))

    status = _process.show(command, err)
    report, title, others = "".join(held).partition("\nhipstate: ")
    if report:
        display({"text/plain": report, "text/html": "".join(_to_html(report))}, raw=True)
    _process.show_errors(title.lstrip() + others)
    return status


def _to_html(report: str) -> Iterator[str]:
    """Blank lines part its tables, and two spaces their columns, of which the last is a name."""
    for block in report.removeprefix("hipstate: ").strip().split("\n\n"):
        heading, *lines = (line.strip() for line in block.split("\n"))
        notes = [heading, *lines]
        if heading.isupper():
            columns = re.split(" {2,}", heading)
            rows = [re.split(" {2,}", line, maxsplit=len(columns) - 1) for line in lines]
            notes = [row[0] for row in rows if len(row) == 1]
            body = "".join(_row("td", row) for row in rows if len(row) > 1)
            yield f"<table><thead>{_row('th', columns)}</thead><tbody>{body}</tbody></table>"
        yield from (f"<p>{_escaped(note[:1].upper() + note[1:])}</p>" for note in notes)


def _row(tag: str, cells: list[str]) -> str:
    *numbers, name = map(_escaped, cells)
    first = f'<{tag} style="text-align: left">{name}</{tag}>'
    return f"<tr>{first}{''.join(f'<{tag}>{it}</{tag}>' for it in numbers)}</tr>"


def _escaped(text: str) -> str:
    """A notebook would set what stands between two dollar signs as a formula."""
    return html.escape(text).replace("$", "<span>$</span>")
