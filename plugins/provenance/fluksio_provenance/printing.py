"""How the verbs write a comparison and a lineage."""

from collections.abc import Iterator
from typing import Any

from fluksio.cli.output import Json, brief, count, measured, print_table, size

VERDICTS = {True: "the same", False: "different", None: "not known"}
GROUPS = {
    "params": ("Parameters", ["params"]),
    "code": ("Code", ["flow"]),
    "environment": ("Environment", ["environment"]),
    "data": ("Data", ["data"]),
    "result": ("Result", ["result", "curves", "artifacts"]),
}
MARKS = {True: " ", False: "*", None: "?"}
ROLES = {
    "made": "{node} saved {name}",
    "parameter": "parameter {name}",
    "setting": "setting {node}.{name}",
    "input": "input {name} of {node}",
    "cached": "{node} restored {name} from the cache",
    "image": "an image of {name}",
    "checkpoint": "the last checkpoint of {node}",
    "resumed": "{node} resumed from it",
}


def _plain(text: str) -> str:
    """Names and code are users' text, which must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\t" else repr(c)[1:-1] for c in text)


def _cell(section: str, value: Any) -> str:
    if section == "curves":
        return f"{count(value['count'], 'point')}, last {measured(value['last'])}"
    if isinstance(value, dict) and isinstance(value.get("digest"), str) and "size" in value:
        return f"{value['digest'][7:19]}, {size(value['size'])}"
    described = isinstance(value, str) and section not in ("params", "flow", "result")
    return _plain(value) if described else brief(value)


def print_comparison(diff: Json, *, everything: bool) -> None:
    """Without `everything`, only the rows that differ."""
    for group, (title, sections) in GROUPS.items():
        print(f"{title}: {VERDICTS[diff['same'][group]]}")
        rows = [
            [f"{MARKS[row['same']]} {_plain(row['name'])}{' (curve)' * (section == 'curves')}"]
            + [_cell(section, row[side]) if side in row else "-" for side in "ab"]
            + [row.get("note", "")]
            for section in sections
            for row in diff[section]
            if everything or not row["same"]
            if section != "artifacts" or not any(_alike(row, other) for other in diff["result"])
        ]
        if rows:
            print_table(["", diff["a"]["id"], diff["b"]["id"], ""], rows)
        for change in diff["code"] if group == "code" else ():
            print(*_patch(change), sep="\n")
        if rows or (group == "code" and diff["code"]):
            print()
    for gap in diff["unknown"]:
        print(_plain(gap))


def _alike(artifact: Json, result: Json) -> bool:
    return bool(artifact["name"] == result["name"] and artifact["same"] == result["same"])


def _patch(change: Json) -> Iterator[str]:
    yield f"* {_plain(change['name'])} was {change['status']}. {change.get('note', '')}".rstrip()
    for hunk in change["hunks"]:
        yield f"  @@ line {hunk[0][0] or hunk[0][2]}"
        added: list[str] = []
        for _, old, _, new in hunk:
            if old == new:
                yield from added
                added.clear()
            if old is not None:
                yield f"  {' ' if old == new else '-'} {_line(old)}"
            if new not in (None, old):
                added.append(f"  + {_line(new)}")
        yield from added


def _line(text: str) -> str:
    return _plain(text.rstrip("\r\n"))


def print_lineage(lineage: Json) -> None:
    stored = "no longer in the store" if lineage["size"] is None else size(lineage["size"])
    print(f"{lineage['digest']}  {stored}")
    for title, runs in (("Made", lineage["made_by"]), ("Used", lineage["used_by"])):
        shown = f", of which the latest {len(runs['data'])}" * (len(runs["data"]) < runs["count"])
        print(f"\n{title} by {count(runs['count'], 'run')}{shown}")
        rows = [
            [run["id"], run["flow"], run["status"], _roles(run["roles"])] for run in runs["data"]
        ]
        if rows:
            print_table(["run", "flow", "status", "how"], rows)


def _roles(roles: list[Json]) -> str:
    return _plain(
        "; ".join(ROLES.get(role["role"], "{role} {name}").format(**role) for role in roles)
    )
