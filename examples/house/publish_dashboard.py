"""Publishes the house's dashboard on the running engine, and prints its address."""

from typing import Any

from fluksio.sdk.client import Client


def widget(kind: str, title: str, box: tuple[int, int, int, int], **config: Any) -> dict[str, Any]:
    layout = {"lg": dict(zip("xywh", box, strict=True))}
    return {"id": title.lower(), "type": kind, "title": title, "layout": layout, "config": config}


LINES = [{"message": "house.temperature"}, {"message": "house.target"}]
CELSIUS = {"unit": "°C", "min": 10, "max": 30}
WIDGETS = [
    widget("chart", "Temperature", (0, 0, 8, 6), series=LINES),
    widget("gauge", "Room", (8, 0, 4, 4), message="house.temperature", precision=1, **CELSIUS),
    widget("stat", "Heating", (8, 4, 4, 2), message="house.heating"),
    widget("slider", "Setpoint", (0, 6, 4, 2), target="house.setpoint", step=0.5, **CELSIUS),
    widget(
        "dropdown", "Mode", (4, 6, 4, 2), target="house.mode", options=["comfort", "eco", "away"]
    ),
    widget("switch", "Window", (8, 6, 4, 2), target="house.window_open"),
]

if __name__ == "__main__":
    client = Client()
    draft = client.put_dashboard({"name": "house", "title": "House", "widgets": WIDGETS})
    client.publish_dashboard("house", draft["version"])
    print(f"{client.url}/dashboards/house")
