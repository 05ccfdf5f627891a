"""A flow that never ends: clock -> sensor -> thermostat, and the heating warms the room.

With `fluksio serve` running, from this folder:

    fluksio sync
    python publish_dashboard.py
"""

import random

from fluksio import Flow, Port, builtin, node

OUTSIDE = 8.0
SETBACK = {"comfort": 0.0, "eco": 3.0, "away": 8.0}

clock = builtin("inject", id="clock", provides=Port("tick", "int"), interval=1.0, payload=1)


@node(
    # Only the tick wakes it. The other ports give their last values.
    requires=[
        "tick",
        Port("temperature", "float", trigger=False),
        Port("heating", "bool", trigger=False),
        Port("window_open", "bool", trigger=False),
    ],
    provides=Port("temperature", "float"),
)
def sensor(tick: int, temperature: float, heating: bool, window_open: bool) -> float:
    """Stands in for a thermometer, in a room that loses heat to the outside."""
    loss = (0.04 if window_open else 0.01) * (temperature - OUTSIDE)
    return round(temperature + 0.4 * heating - loss + random.gauss(0, 0.02), 2)


@node(
    requires=["temperature", "setpoint", "mode", Port("heating", "bool", trigger=False)],
    provides=[Port("heating", "bool"), Port("target", "float")],
)
def thermostat(
    temperature: float, setpoint: float, mode: str, heating: bool, band: float = 0.5
) -> dict[str, float]:
    """Within `band` of the target the heating stays as it is, or it would switch at every tick."""
    target = setpoint - SETBACK[mode]
    return {"heating": temperature < target + (band if heating else -band), "target": target}


house = Flow(
    "house",
    title="House",
    mode="live",
    nodes=[clock, sensor, thermostat],
    inputs=[
        Port("setpoint", "float", initial=21.0),
        Port("mode", "str", initial="comfort"),
        Port("window_open", "bool", initial=False),
        # Where the loop between the sensor and the thermostat starts.
        Port("temperature", "float", initial=18.0),
        Port("heating", "bool", initial=False),
    ],
)
