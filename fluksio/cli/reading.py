"""The verbs that read runs: `runs`, `show` and `logs`."""

from argparse import ArgumentParser, Namespace

from fluksio.cli.engines import connect, engine_arguments, one_run_arguments
from fluksio.cli.filtering import listing_arguments
from fluksio.cli.output import (
    assignments,
    brief,
    chosen,
    duration,
    harmless,
    leaves,
    local_time,
    measured,
    print_json,
    print_table,
    report,
    warn,
)
from fluksio.errors import ClientError
from fluksio.sdk.client import Json

USUAL = ("run", "flow", "status", "submitted", "took", "sweep", "params")


def runs_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--flow", default="", metavar="F", help="only this flow's")
    parser.add_argument("--status", default="", help="only those queued, running, ok, error, ...")
    parser.add_argument("--group", default="", metavar="ID", help="only this sweep's")
    parser.add_argument("--limit", type=int, default=20, metavar="N", help="how many (20)")
    listing_arguments(parser)
    parser.add_argument("--count", action="store_true", help="print only how many match")
    engine_arguments(parser)


def runs(arguments: Namespace) -> int:
    filters = {name: vars(arguments)[name] for name in ("flow", "status", "group", "where")}
    # The table has a column for the part of the result that the runs are sorted by.
    metric = arguments.sort if (arguments.sort or "").startswith("metric.") else ""
    with connect(arguments) as client:
        if arguments.count:
            number = client.count(**filters)
            return report({"count": number}, [str(number)], as_json=arguments.json)
        order = {"sort": arguments.sort, "order": arguments.order, "limit": arguments.limit}
        found = client.runs(**filters, **order, results=arguments.json or bool(metric))
    if arguments.json:
        print_json(found)
    elif not found:
        narrowed = any(filters.values())
        print("No runs match." if narrowed else "No runs. Start one with `fluksio run FLOW`.")
    else:
        rows = [_run_row(run, metric) for run in found]
        header = [name for name in rows[0] if name in USUAL or any(row[name] for row in rows)]
        print_table(header, [[row[name] for name in header] for row in rows])
    return 0


def _run_row(run: Json, metric: str) -> dict[str, str]:
    value = leaves(run["result"], "metric.").get(metric.replace('"', "")) if metric else None
    return {
        "run": run["id"],
        "name": run.get("name", ""),
        "flow": run["flow"],
        "status": run["status"] + " (pruned)" * run["status_reason"].startswith("Pruned"),
        "submitted": local_time(run["created_at"]),
        "took": duration(run["duration_ms"]) if run["finished_at"] else "",
        "sweep": (run["group_id"] or "")[:8],
        "tags": ",".join(run.get("tags", ())),
        metric: "" if value is None else measured(value),
        "params": assignments(chosen(run)),
    }


def show_arguments(parser: ArgumentParser) -> None:
    one_run_arguments(parser)


def show(arguments: Namespace) -> int:
    with connect(arguments) as client:
        run = client.run(arguments.run)
        if arguments.json:
            print_json(run)
            return 0
        curves = client.metric_names([run["id"]])
    facts = {
        "run": f"{run['id']} of {run['flow']}, version {run['flow_version']}",
        "name": run.get("name"),
        "tags": ", ".join(run.get("tags", ())),
        "note": harmless(run.get("note", "").replace("\r\n", "\n")),
        "status": f"{run['status']}  {run['status_reason']}".strip(),
        "submitted": local_time(run["created_at"]),
        "took": run["finished_at"] and duration(run["duration_ms"]),
        "sweep": run["group_id"],
        "retry of": run["parent_id"],
        "commit": run["origin_commit"],
        "seed": None if run["seed"] is None else str(run["seed"]),
        "params": assignments(run["params"]),
        "result": "\n".join(f"{name} = {brief(v, 200)}" for name, v in run["result"].items()),
        "series": ", ".join(curves),
    }
    for label, text in facts.items():
        if text:
            print(f"{label:<11}" + text.replace("\n", "\n" + " " * 11))
    if run["nodes"]:
        print()
        print_table(["node", "status", "took", "worker", ""], list(map(_node_row, run["nodes"])))
    for node in run["nodes"]:
        texts = [*node.get("remarks", ()), node["error"] or node.get("curve_note", "")]
        if text := "\n".join(texts).rstrip():
            print(f"\n{node['node']}:\n{text}")
    return 0


def _node_row(node: Json) -> list[str]:
    took = duration(node["duration_ms"]) if node["status"] in ("ok", "error", "cancelled") else ""
    remark = f"from run {node['cached_from']}" if node["cached_from"] else ""
    remark = remark or node.get("cache_miss", "")
    return [node["node"], node["status"], took, node["worker"], remark]


def logs_arguments(parser: ArgumentParser) -> None:
    one_run_arguments(parser)
    parser.add_argument("node", nargs="?", help="one node's log, and nothing else")


def logs(arguments: Namespace) -> int:
    with connect(arguments) as client:
        run = client.run(arguments.run)
    names = (arguments.node, f"{run['flow']}.{arguments.node}")
    nodes = [node for node in run["nodes"] if not arguments.node or node["node"] in names]
    if arguments.node and not nodes:
        known = ", ".join(node["node"] for node in run["nodes"]) or "none yet"
        raise ClientError(f"Run {run['id']} has no node '{arguments.node}'. It has: {known}.")
    if arguments.json:
        print_json([{key: node[key] for key in ("node", "logs", "error")} for node in nodes])
        return 0
    if not any(node["logs"] or node["error"] for node in nodes):
        warn(f"{arguments.node or 'Run ' + run['id']} has printed nothing.")
    for node in nodes:
        texts = [text.removesuffix("\n") for text in (node["logs"], node["error"]) if text]
        if texts:
            print(*[] if arguments.node else [f"--- {node['node']}"], *texts, sep="\n")
    return 0
