"""A dashboard from what a flow declares: a chart per streaming port, a tile per output."""

from fluksio_core.encoding import Json
from fluksio_core.flows.model import Flow, Port
from fluksio_web.dashboards.schema import MAX_WIDGETS, load_dashboard

COLUMNS, CHART_WIDTH = 12, 8
HEIGHTS = {"chart": 4, "image": 4, "stat": 2, "markdown": 2}
# A record is drawn as a line for each of its numbers.
PLOTTED = ("float", "int", "record", "json")
SUFFIX = "_results"
LONGEST_NAME = 128


def ports_of(flow: Flow) -> dict[str, Port]:
    """A flow's own messages by their bare names. Where ports differ, the provider's counts."""
    ports = {name: entry.spec for name, entry in flow.inputs.items()}
    ports |= {port.name: port for node in flow.nodes for port in node.provides}
    for node in flow.nodes:  # in a live flow, these wait for a posted value
        ports |= {port.name: port for port in node.requires if port.name not in ports}
    return {name: port for name, port in ports.items() if "." not in name}


def dashboard_for(flow: Flow) -> Json:
    ports = ports_of(flow)
    outputs = dict.fromkeys(name for name in flow.result_names if name in ports)
    charted = {name: port for name, port in ports.items() if _is_charted(port, name in outputs)}
    widgets = [_chart(flow, name) for name in charted]
    for name, port in ports.items():
        # Without declared outputs a curve is a result too, but its chart says all there is.
        wanted = name in outputs and (name not in charted or (flow.outputs and port.stream))
        if wanted or (port.stream and name not in charted):
            widgets.append(_tile(flow, port))
    if len(widgets) > MAX_WIDGETS:
        note = f"{len(widgets) - MAX_WIDGETS + 1} more widgets did not fit on this dashboard."
        widgets[MAX_WIDGETS - 1 :] = [
            {"id": "more", "type": "markdown", "config": {"content": note}}
        ]
    _lay_out(widgets)
    name = flow.name[: LONGEST_NAME - len(SUFFIX)] + SUFFIX
    return load_dashboard(name, {"columns": COLUMNS, "widgets": widgets})


def _is_charted(port: Port, is_output: bool) -> bool:
    if port.dtype == "series":
        return port.stream or is_output
    return port.stream and port.dtype in PLOTTED


def _chart(flow: Flow, name: str) -> Json:
    config = {"series": [{"message": f"{flow.name}.{name}", "label": name}]}
    return {"id": f"chart_{name}", "type": "chart", "title": name, "config": config}


def _tile(flow: Flow, port: Port) -> Json:
    kind = "image" if port.dtype == "image" else "stat"
    return {
        "id": f"out_{port.name}",
        "type": kind,
        "config": {"message": f"{flow.name}.{port.name}"},
    }


def _lay_out(widgets: list[Json]) -> None:
    """Charts down the left and tiles down the right; without charts, tiles three abreast."""
    width = COLUMNS - CHART_WIDTH
    charted = any(widget["type"] == "chart" for widget in widgets)
    lanes = [CHART_WIDTH] if charted else list(range(0, COLUMNS, width))
    bottoms = dict.fromkeys(range(0, COLUMNS, width), 0)
    for widget in widgets:
        is_chart, h = widget["type"] == "chart", HEIGHTS[widget["type"]]
        x = 0 if is_chart else min(lanes, key=bottoms.__getitem__)
        w = CHART_WIDTH if is_chart else width
        widget["layout"] = {"lg": {"x": x, "y": bottoms[x], "w": w, "h": h}}
        bottoms[x] += h
