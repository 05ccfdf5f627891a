"""The command line: pick rows, measure both sides in turn, print the table."""

import argparse
import signal
import sys
from functools import cache
from pathlib import Path

from bench import installs, report
from bench.large import table as large
from bench.measuring import BenchError, Measure, Side, Skipped
from bench.rows import ROWS, Row

NAMES = [*(row.name for row in ROWS), *large.INPUTS]


def select(names: str) -> list[str]:
    for name in set(wanted := names.split(",")) - set(NAMES):
        raise argparse.ArgumentTypeError(f"no row '{name}'; the rows are {', '.join(NAMES)}")
    return wanted


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench", description="Time this engine beside its peers."
    )
    parser.add_argument(
        "--only",
        type=select,
        default=NAMES,
        metavar="ROW,ROW",
        help="any of: " + ", ".join(NAMES),
    )
    parser.add_argument(
        "--ours",
        type=Path,
        default=Path(sys.executable).with_name("fluksio"),
        metavar="EXECUTABLE",
        help="the engine to measure (default: the fluksio beside this Python)",
    )
    parser.add_argument(
        "--peers-venv",
        type=Path,
        default=installs.REPOSITORY / ".venvs" / "peers",
        metavar="DIR",
        help="where the peers are installed, created if missing (default: .venvs/peers)",
    )
    parser.add_argument("--skip-peers", action="store_true", help="measure our side alone")
    parser.add_argument("--quick", action="store_true", help="the same work, with fewer repeats")
    parser.add_argument(
        "--torch-python",
        type=lambda path: Path(path).absolute(),
        metavar="PATH",
        help="an interpreter with PyTorch, for the row `torch`",
    )
    return parser.parse_args()


@cache  # Some figures appear in two rows.
def figure(measure: Measure, side: Side) -> float:
    return measure(side)


def compare(row: Row, ours: Side, peer: Side | None) -> report.Result:
    peer = None if row.alone else peer
    result = report.Result(
        row,
        ours=figure(row.measure, ours),
        peer=figure(row.rival.measure if row.rival else row.measure, peer) if peer else None,
    )
    # Shown at once, so that a later failure does not cost the figures already taken.
    print(report.progress_line(result), file=sys.stderr)
    return result


def main() -> None:
    options = parse_options()
    # Leave by exception, so that the engine running at that moment is stopped.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        ours = Side(
            "ours",
            installs.prepare_ours(options.ours.absolute()),
            options.quick,
            options.torch_python,
        )
        peer = None
        if not options.skip_peers:
            peer = Side(
                "peer",
                installs.prepare_peers(options.peers_venv.absolute()),
                options.quick,
                options.torch_python,
            )
        results, notes = [], []
        for row in (row for row in ROWS if row.name in options.only):
            try:
                results.append(compare(row, ours, peer))
            except Skipped as reason:
                notes.append(f"The row `{row.name}` was skipped: {reason}.")
        tables = [report.table(results)] * bool(results)
        if inputs := [name for name in options.only if name in large.INPUTS]:
            tables.append(large.table(ours, inputs))
    except BenchError as error:
        sys.exit(f"bench: {error}")
    print(*tables, *notes, report.hardware(), sep="\n\n")


if __name__ == "__main__":
    main()
