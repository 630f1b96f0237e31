"""The tutorial, as Run All executes it."""

from xml.etree import ElementTree

import nbclient
import nbformat


def test_the_tutorial_runs(repository, tmp_path):
    tutorial = nbformat.read(repository / "examples/tutorial.ipynb", as_version=4)
    nbclient.execute(tutorial, cwd=tmp_path, timeout=600)

    def outputs(part):
        return next(it.outputs for it in tutorial.cells if "outputs" in it and part in it.source)

    def stream(part, name):
        return "".join(it.text for it in outputs(part) if it.get("name") == name)

    def shown(part, kind):
        return [it.data[kind] for it in outputs(part) if kind in it.get("data", {})]

    assert sorted(stream("hello<<<", "stdout").splitlines()) == [
        f"Hello from workgroup {group}, work-item {item}" for group in range(2) for item in range(4)
    ]
    for part in ("%hip_group_run", "--profile", "--disasm"):
        assert stream(part, "stdout") == f"1 + 2 + ... + 10000 = {sum(range(10001))}\n"
    assert stream("%%cuda", "stdout").endswith(f" {sum(n * n for n in range(128))}\n")

    [listing] = shown("--disasm", "text/html")
    assert all(part in listing for part in ("gfx1030", "s_barrier", "sum.hip:11"))
    [graph] = shown("--cfg", "image/svg+xml")
    assert "s_endpgm" in "".join(ElementTree.fromstring(graph).itertext())

    [profile] = shown("--profile", "text/html")
    tables = ElementTree.fromstring(f"<div>{profile}</div>")
    rows = [[cell.text for cell in row] for row in tables.iter("tr")]
    assert rows[0] == ["KERNEL", "CALLS", "TOTAL", "MEAN"]
    assert rows[1][:2] == ["sum(int const*, int, int*)", "1"]
    assert ["host to device", "1", "40000"] in [[*row[:2], row[-1]] for row in rows]
    assert any(row[0].endswith("sum.hip:11") for row in rows)
    assert "times are not a GPU's" in "".join(tables.itertext())
    assert stream("--profile", "stderr") == ""

    race = stream("--sanitize", "stderr")
    assert all(part in race for part in ("data race", "cell.hip:6", "cell.hip:8"))
