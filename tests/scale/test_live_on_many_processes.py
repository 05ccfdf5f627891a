"""A live flow has one host at a time, whichever process its messages reach."""

import signal
from itertools import pairwise

import psutil

from harness import eventually
from living import House, formula, kind

HOST = "__import__('psutil').Process(__import__('os').getppid()).ppid()"


def test_a_schedule_fires_once_and_another_executor_takes_over(site):
    web, other = site.web(), site.web()
    clock = kind("inject", "clock", provides=["tick"], interval=0.25)
    hook = kind("http", "hook", provides=["x"], secret="s")
    nodes = [clock, hook, formula("where", ["tick"], "host:int", HOST)]
    home = House(web, "home", [*nodes, formula("double", ["x"], "y", "2 * x")])
    assert "waits for an executor" in home.state()["reason"]
    home.post(x=1)
    home.engine = other
    home.hook("s", {"x": 2})

    executors = {(process := site.executor()).process.pid: process for _ in range(3)}
    home.reaches(y=4)
    frozen = psutil.Process(eventually(lambda: home.value("host")))
    eventually(lambda: len(home.history("tick")) > 3)
    assert set(home.history("host")) == {frozen.pid}

    frozen.send_signal(signal.SIGSTOP)
    try:
        killed = eventually(lambda: (pid := home.value("host")) != frozen.pid and pid)
    finally:
        frozen.send_signal(signal.SIGCONT)
    home.post(x=3)
    eventually(lambda: home.history("host")[-4:] == [killed] * 4 and home.value("y") == 6)
    executors[killed].process.kill()
    executors[killed].process.wait()
    home.post(x=4)
    home.reaches(y=8)

    assert home.history("y") == [2, 4, 6, 8]
    ticks = home.history("tick")
    assert len(ticks) <= 2 + (ticks[-1] - ticks[0]) / 0.25
    assert sum(b - a < 0.05 for a, b in pairwise(ticks)) <= 2  # late ones


def test_what_is_posted_outlasts_a_frozen_host_and_a_publish(site):
    web, executor = site.web(), site.executor()
    home = House(web, "home", [formula("scale", ["x"], "y", "2 * x")])
    home.post(x=1)
    home.reaches(y=2)

    executor.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: not home.state()["active"])
        home.post(x=2)
    finally:
        executor.process.send_signal(signal.SIGCONT)
    eventually(lambda: home.value("y") == 4, 20)

    executor.stop()
    home.post(x=3)
    home.publish([formula("scale", ["x"], "y", "10 * x")])
    site.executor()
    eventually(lambda: home.value("y") == 30, 20)
    assert home.history("y") == [2, 4, 30]
