"""A loop that passes through several flows, none of which knows the whole of it."""

import pytest

from harness import eventually, node, port
from living import formula

OFTEN = {"interval": 0.000001}


def rally(house, nodes):
    """`nodes` are given the other flow's answer `m` to this flow's `n`."""
    ping = house([])
    pong = house([formula("pong", [f"{ping.name}.n"], "m", "n + 1")])
    ping.publish(nodes(f"{pong.name}.m"))
    ping.post(n=0)
    return ping, pong


def telling(answer):
    source = "def process(m): return {'n': m + 1, 'news': m}"
    return [node("ping", source, [answer], ["n", port("news") | OFTEN])]


def watched(answer):
    watch = formula("watch", [port(answer) | OFTEN], "news", "m")
    return [formula("ping", [answer], "n", "m + 1"), watch]


def paced_at_the_output(answer):
    return [formula("ping", [answer], port("n") | OFTEN, "m + 1")]


def paced_at_the_input(answer):
    return [formula("ping", [port(answer) | OFTEN], "n", "m + 1")]


@pytest.mark.parametrize("nodes", [telling, watched])
def test_an_interval_beside_the_loop_does_not_keep_it_going(house, nodes):
    ping, pong = rally(house, nodes)

    def notice():
        return ping.node("ping")["notice"] or pong.node("pong")["notice"]

    eventually(lambda: notice() or ping.value("n") > 300)

    assert "feedback loop" in notice() and ping.value("n") <= 102
    eventually(lambda: ping.value("news") >= 99)


@pytest.mark.parametrize("nodes", [paced_at_the_output, paced_at_the_input])
def test_an_interval_in_the_loop_keeps_it_going_however_short_it_is(house, nodes):
    ping, pong = rally(house, nodes)

    eventually(lambda: ping.value("n") > 300)

    assert not ping.node("ping")["notice"] and not pong.node("pong")["notice"]
