"""`fluksio usage`."""

from argparse import ArgumentParser, Namespace

from fluksio.cli.engines import connect, one_run_arguments
from fluksio.cli.output import print_json, print_table, size
from fluksio_core.encoding import Json
from fluksio_core.interfaces import Verb


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "A CPU load of 100% is one core. --json prints the samples."
    one_run_arguments(parser)


def run(arguments: Namespace) -> int:
    with connect(arguments) as client:
        nodes = client.usage(arguments.run)
        records = [] if nodes or arguments.json else client.run(arguments.run)["nodes"]
    sources = {record["cached_from"] for record in records if record["cached_from"]}
    if arguments.json:
        print_json(nodes)
    elif nodes:
        header = ["node", "mean CPU", "peak memory", "mean GPU", "peak GPU memory"]
        print_table(header, list(map(_row, nodes)))
    else:
        print(f"Run {arguments.run} has no samples. A node has some if it executes for a second.")
        for source in sorted(sources):
            print(f"It has cached nodes from run {source}, which may have some.")
    return 0


def _row(node: Json) -> list[str]:
    ends = node["seconds"]
    spans = [end - start for start, end in zip([0, *ends], ends, strict=False)]

    def mean(name: str) -> str:
        known = [pair for pair in zip(node[name], spans, strict=True) if pair[0] is not None]
        whole = sum(span for _, span in known)
        return f"{sum(load * span for load, span in known) / whole:.0f}%" if whole else ""

    def peak(name: str) -> str:
        known = [amount for amount in node[name] if amount is not None]
        return size(max(known)) if known else ""

    return [node["node"], mean("cpu"), peak("memory"), mean("gpu"), peak("gpu_memory")]


USAGE = Verb("usage", "show the CPU, memory and GPU use of a run's nodes", add_arguments, run)
