"""How the CLI writes values, runs and tables."""

import json
import re
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import Any, BinaryIO

Json = dict[str, Any]
MOST_COLUMNS = 12


def print_json(value: Any) -> None:
    """Strict JSON, with NaN and the infinities spelled as the API spells them."""
    print(json.dumps(json.loads(json.dumps(value), parse_constant=str), indent=2))


def report(data: object, lines: list[str], *, as_json: bool) -> int:
    """A verb's answer, and its exit code."""
    if as_json:
        print_json(data)
    elif lines:
        print(*lines, sep="\n")
    return 0


def open_stream(path: str) -> BinaryIO:
    """A pipe or a device, or standard output for `-`."""
    return open(sys.stdout.fileno() if path == "-" else path, "wb", closefd=path != "-")


def warn(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def size(number: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if number < 1024 or unit == "GiB":
            break
        number /= 1024
    return f"{number:.0f} B" if unit == "B" else f"{number:.1f} {unit}"


def duration(milliseconds: float) -> str:
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    if not minutes:
        return f"{milliseconds / 1000:.1f} s"
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def local_time(moment: str | None) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


def _is_artifact(value: Any) -> bool:
    """As the engine tells them: a user's own record may have a `digest` and a `size` too."""
    return (
        isinstance(value, dict)
        and type(value.get("size")) is int
        and re.fullmatch("sha256:[0-9a-f]{64}", str(value.get("digest"))) is not None
    )


def brief(value: Any, width: int = 60) -> str:
    """A value on one line. Where it is cut, it shows; `--json` has it whole."""
    if _is_artifact(value):
        return f"<{brief(value.get('name') or 'artifact')[1:-1]}, {size(value['size'])}>"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= width else text[: width - 3] + "..."


def harmless(text: str) -> str:
    """Someone's text, with what a terminal would obey spelled out. Line breaks stay."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def measured(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else brief(value)


def assignments(values: Json) -> str:
    return " ".join(f"{name}={brief(value)}" for name, value in values.items())


def chosen(run: Json) -> Json:
    """A run's parameters, with its seed whether or not that is one of them."""
    params: Json = run["params"]
    return params if run["seed"] is None else params | {"seed": run["seed"]}


def varied(runs: Sequence[Json]) -> list[Json]:
    """For each run, the parameters that tell it from the others."""
    inputs = list(map(chosen, runs))
    names = dict.fromkeys(name for values in inputs for name in values)
    varying = [n for n in names if len({json.dumps(values.get(n)) for values in inputs}) > 1]
    return [{name: values.get(name) for name in varying} for values in inputs]


def run_line(run: Json) -> str:
    shown = run["result"] if run["status"] == "ok" and "result" in run else run["params"]
    waiting = run["status_reason"] if run["status"] == "queued" else ""
    return (
        f"{run['id']}  {run['status']}  {json.dumps(shown, ensure_ascii=False)}  {waiting}".strip()
    )


def whole_lines(partial: dict[tuple[str, str], str], event: Json) -> list[str]:
    """The log lines that an event completes. A progress bar shows only as it ends."""
    key = event["run"], event["node"]
    text = partial.pop(key, "")
    *lines, rest = (text + event.get("text", "\n" if text else "")).split("\n")
    if rest:
        partial[key] = rest[max(0, rest.rstrip("\r").rfind("\r")) :]
    return [line.rstrip("\r").rpartition("\r")[2] for line in lines]


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, *rows]:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_results(runs: Sequence[Json]) -> None:
    """A row per run, with the parameters that vary and the results that are single values."""
    inputs, results = varied(runs), [leaves(run["result"]) for run in runs]
    outputs = list(dict.fromkeys(name for result in results for name in result))[:MOST_COLUMNS]
    rows = [
        [run["id"], run["status"], duration(run["duration_ms"]), *map(brief, values.values())]
        + [measured(result[name]) if name in result else "" for name in outputs]
        for run, values, result in zip(runs, inputs, results, strict=True)
    ]
    print_table(["run", "status", "took", *inputs[0], *outputs], rows)


def leaves(record: Json, prefix: str = "") -> Json:
    """The single values in a record, by path."""
    found: Json = {}
    for name, value in record.items():
        if not isinstance(value, (dict, list)):
            found[prefix + name] = value
        elif isinstance(value, dict) and not _is_artifact(value):
            found |= leaves(value, f"{prefix}{name}.")
    return found
