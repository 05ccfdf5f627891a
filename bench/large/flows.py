"""Large flows and projects."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from bench.commands import write_files
from bench.large.ways import Bench, Timings
from bench.work.cli import PIPELINE, commit_all

DECLARED = """
from fluksio import Flow, Port, node, use


@node(requires=Port("a", "int"), provides=Port("b", "int"))
def add(a, by=1):
    return a + by


wires = [{{"a": {source}, "b": f"v{{n + 1}}"}} for n in range({size})]
nodes = [use(add, id=f"add_{{n}}", wire=wire, by=n) for n, wire in enumerate(wires)]
Flow("large", nodes=nodes, inputs=Port("v0", "int", initial=0), outputs="v{size}")
"""
MODULE = "".join(f"def f{n}(x):\n    return x + {{number}} + {n}\n\n\n" for n in range(40))


def _many_nodes(bench: Bench, shape: str, size: int) -> Iterator[Timings]:
    source, total = ('f"v{n}"', sum(range(size))) if shape == "deep" else ('"v0"', size - 1)
    what = f"{size:,} nodes, {shape}"

    def right(run: Any) -> bool:
        return bool(run["result"] == {f"v{size}": total} and len(run["nodes"]) == size)

    with bench.serving() as ways:
        write_files(ways.engine.folder, {"large.py": DECLARED.format(source=source, size=size)})
        synced = ways.cli("sync", prints="synced", once=True)
        document, titles = ways.sdk.get_flow("large")["definition"] | {"version": None}, count()

        def edit() -> Any:
            return document | {"title": str(next(titles))}

        yield Timings(
            f"{what}: save the flow",
            http=ways.time(
                lambda: ways.api.send("PUT", "/flows/large", edit()), lambda f: not f["issues"]
            ),
            client=ways.time(lambda: ways.sdk.put_flow(edit()), lambda flow: not flow["issues"]),
            cli=synced,
        )
        ways.sdk.discard_draft("large")
        yield ways.running(f"{what}: run", "large", right)
        yield ways.running(f"{what}: run, all cached", "large", right, "--wait")
        yield ways.showing(f"{what}: show the run", ways.newest(), right, "add_0")
        yield Timings(
            f"{what}: open the flow",
            http=ways.http("/flows/large", lambda flow: len(flow["nodes"]) == size),
            client=ways.time(lambda: ways.sdk.get_flow("large"), lambda f: len(f["nodes"]) == size),
            browser=ways.browser("/flows/large", "add_"),
        )


def deep(bench: Bench) -> Iterator[Timings]:
    return _many_nodes(bench, "deep", 1000)


def wide(bench: Bench) -> Iterator[Timings]:
    return _many_nodes(bench, "wide", 1000)


def most_nodes(bench: Bench) -> Iterator[Timings]:
    """The stated limit."""
    return _many_nodes(bench, "deep", 5000)


def project(bench: Bench) -> Iterator[Timings]:
    files = {f"lib{n // 50}/module{n}.py": MODULE.format(number=n) for n in range(2000)}
    with bench.serving() as ways:
        folder, what = ways.engine.folder, "2,000 files"
        write_files(folder, files | {"pipeline.py": PIPELINE, ".gitignore": "__pycache__/\n"})
        commit_all(folder)
        yield Timings(f"{what}: the first sync", cli=ways.cli("sync", prints="synced", once=True))
        yield ways.running(f"{what}: run", "tiny", lambda run: run["result"] == {"y": 0})
        before = ways.newest()
        write_files(folder, {"lib0/module0.py": "edited = True\n"})
        edited = ways.cli("run", "tiny", "--wait", prints="ok", once=True)
        yield Timings(f"{what}: run after an edit", cli=edited)
        after = ways.newest()
        yield Timings(
            f"{what}: diff two runs",
            http=ways.http(f"/runs/{before}/diff/{after}", lambda diff: "edited" in str(diff)),
            client=ways.time(lambda: ways.sdk.diff(before, after), lambda d: "edited" in str(d)),
            cli=ways.cli("diff", before, after, prints="edited"),
            browser=ways.browser(f"/diff?ids={before},{after}", "edited"),
        )
        yield Timings(f"{what}: reproduce", cli=ways.cli("reproduce", before, prints="same"))
        copy = str(folder.with_name("copy"))
        yield Timings(
            f"{what}: check out", cli=ways.cli("checkout", before, copy, prints="", once=True)
        )
