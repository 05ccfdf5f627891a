"""The verbs that only look: `runs`, `show`, `logs`, `artifacts` and `status`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from datetime import datetime

from fluksio.cli.engines import connect, engine_arguments
from fluksio.cli.filtering import listing_arguments
from fluksio.cli.output import (
    assignments,
    brief,
    chosen,
    duration,
    harmless,
    leaves,
    measured,
    open_stream,
    print_json,
    print_table,
    report,
    size,
    warn,
)
from fluksio.errors import ApiError, ClientError
from fluksio.sdk.client import Client, Json, RunHandle

USUAL = ("run", "flow", "status", "submitted", "took", "sweep", "params")
STATUS_WITHIN = 10


def _local_time(moment: str | None) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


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
        "submitted": _local_time(run["created_at"]),
        "took": duration(run["duration_ms"]) if run["finished_at"] else "",
        "sweep": (run["group_id"] or "")[:8],
        "tags": ",".join(run.get("tags", ())),
        metric: "" if value is None else measured(value),
        "params": assignments(chosen(run)),
    }


def show_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", help="a run's id, or the start of one")
    engine_arguments(parser)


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
        "submitted": _local_time(run["created_at"]),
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
        if text := node["error"] or node.get("curve_note"):
            print(f"\n{node['node']}:\n{text.rstrip()}")
    return 0


def _node_row(node: Json) -> list[str]:
    took = duration(node["duration_ms"]) if node["status"] in ("ok", "error", "cancelled") else ""
    remark = f"from run {node['cached_from']}" if node["cached_from"] else ""
    remark = remark or node.get("cache_miss", "")
    return [node["node"], node["status"], took, node["worker"], remark]


def logs_arguments(parser: ArgumentParser) -> None:
    show_arguments(parser)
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


def artifacts_arguments(parser: ArgumentParser) -> None:
    show_arguments(parser)
    parser.add_argument("name", nargs="?", help="the artifact to download")
    parser.add_argument("-o", "--output", metavar="PATH", help="a file, a folder, or - for stdout")


def artifacts(arguments: Namespace) -> int:
    with connect(arguments) as client:
        run = RunHandle(client, client.run(arguments.run))
        if arguments.name:
            return _download(client, run.artifact(arguments.name), arguments)
    if arguments.output:
        raise ClientError(
            f"Name the artifact to download. `fluksio artifacts {run.id}` lists them."
        )
    if arguments.json:
        print_json(run.artifacts)
    elif not run.artifacts:
        print(f"Run {run.id} has no artifacts.")
    else:
        rows = [[a["name"], a["filename"], size(a["size"]), a["digest"]] for a in run.artifacts]
        print_table(["name", "file", "size", "digest"], rows)
    return 0


def _download(client: Client, artifact: Json, arguments: Namespace) -> int:
    from fluksio.sdk.runtime import runner

    path = arguments.output or "."
    if path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
        with open_stream(path) as pipe:
            pipe.writelines(client.download_blocks(artifact["digest"]))
        return 0
    if os.path.isdir(path) or path.endswith("/"):
        # The node chose this name, so it gets no say in the folder, and replaces nothing.
        name = os.path.basename(artifact["filename"]).lstrip(".") or os.path.basename(
            artifact["name"]
        )
        path = os.path.join(path, name + ".tar" * (artifact["media_type"] == runner.FOLDER))
        if os.path.lexists(path):
            raise ClientError(f"{path} exists. To replace it, name it with -o.")
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    client.download_to(artifact["digest"], path)
    line = f"{path}  {size(artifact['size'])}"
    return report(artifact | {"path": path}, [line], as_json=arguments.json)


def status_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--watch", action="store_true", help="show it again on each change")
    engine_arguments(parser)


def status(arguments: Namespace) -> int:
    with connect(arguments) as client:
        state = _status_in_time(client, arguments)
        if not arguments.watch:
            _print_status(state, arguments)
            return int(bool(state["problem"]))
        with client.events(types=("run_started", "run_finished")) as events:
            shown = None
            while True:
                if (now := _status_in_time(client, arguments)) != shown:
                    print("\x1b[H\x1b[J" if sys.stdout.isatty() else "", end="")
                    _print_status(shown := now, arguments)
                    sys.stdout.flush()
                next(events)


def _status_in_time(client: Client, arguments: Namespace) -> Json:
    """A frozen database holds up even the check of the token."""
    from fluksio.cli.waiting import TimeIsUp, time_limit

    try:
        with time_limit(STATUS_WITHIN):
            return _status(client, arguments)
    except TimeIsUp:
        raise ClientError(
            f"The engine has not answered for {STATUS_WITHIN} s. It or its database may be frozen: "
            f"{client.url}/api/v1/utils/health-check/ answers if it is the database."
        ) from None


def _status(client: Client, arguments: Namespace) -> Json:
    state: Json = {"url": None if arguments.local else client.url, "problem": "", "executors": []}
    try:
        if not arguments.local:
            state["executors"] = client.request("GET", "/health")["executors"]
    except ApiError as error:
        if error.status not in (404, 503):
            raise
        if error.status == 503:
            state |= {"problem": error.detail, "executors": error.fields.get("executors", [])}
            if not error.fields.get("database"):  # absent if not even the token could be checked
                return state | {"flows": []}
    idle = {"runs": 0, "running": 0, "queued": 0, "last_created_at": None}
    flows = {flow["name"]: {"flow": flow["name"]} | idle for flow in client.flows()}
    flows |= {row["flow"]: row for row in client.overview()}
    return state | {"flows": list(flows.values())}


def _print_status(state: Json, arguments: Namespace) -> None:
    if arguments.json:
        print_json(state)
        return
    print(f"The engine at {state['url']} is up." if state["url"] else "No engine is running.")
    if state["problem"]:
        print(state["problem"])
    for executor in state["executors"]:
        load = f"{executor['running']} running, {executor['max_runs']} at most on its CPUs"
        print(f"Executor {executor['id'][:8]} on {executor['host']}: {load}.")
    rows = [
        [row["flow"], *(str(row[key]) for key in ("runs", "running", "queued"))]
        + [_local_time(row["last_created_at"])]
        for row in state["flows"]
    ]
    if rows:
        print_table(["flow", "runs", "running", "queued", "last submitted"], rows)
    elif not state["problem"]:
        print("No flows. Send those of your code with `fluksio sync`.")
