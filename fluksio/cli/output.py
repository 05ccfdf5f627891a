"""How the CLI writes values, runs and tables."""

import json
import sys
from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]


def print_json(value: Any) -> None:
    """Strict JSON, with NaN and the infinities spelled as the API spells them."""
    print(json.dumps(json.loads(json.dumps(value), parse_constant=str), indent=2))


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


def brief(value: Any, width: int = 60) -> str:
    """A value on one line. Where it is cut, it shows; `--json` has it whole."""
    if isinstance(value, dict) and "digest" in value and "size" in value:
        return f"<{brief(value.get('name') or 'artifact')[1:-1]}, {size(value['size'])}>"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= width else text[: width - 3] + "..."


def measured(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else brief(value)


def assignments(values: Json) -> str:
    return " ".join(f"{name}={brief(value)}" for name, value in values.items())


def run_line(run: Json) -> str:
    shown = run["result"] if run["status"] == "ok" and "result" in run else run["params"]
    return f"{run['id']}  {run['status']}  {json.dumps(shown, ensure_ascii=False)}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, *rows]:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_results(runs: Sequence[Json]) -> None:
    """A row per run, with the parameters that vary and the results that are not artifacts."""
    inputs = [{"seed": run["seed"]} | run["params"] for run in runs]
    names = dict.fromkeys(name for values in inputs for name in values)
    varied = [n for n in names if len({json.dumps(values.get(n)) for values in inputs}) > 1]
    outputs = dict.fromkeys(
        name for run in runs for name, v in run["result"].items() if not isinstance(v, (dict, list))
    )
    rows = [
        [run["id"], run["status"], duration(run["duration_ms"])]
        + [brief(values.get(name)) for name in varied]
        + [measured(run["result"][name]) if name in run["result"] else "" for name in outputs]
        for run, values in zip(runs, inputs, strict=True)
    ]
    print_table(["run", "status", "took", *varied, *outputs], rows)
