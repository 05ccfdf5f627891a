"""Keeps each live flow active in one process: a task on the queue `fluksio.live` hosts it."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import cast

from fluksio_core.encoding import Json
from fluksio_core.errors import FluksioError, Unavailable
from fluksio_core.flows.model import Flow, Node
from fluksio_core.interfaces import SourceSession
from fluksio_live.activation import Activation
from fluksio_live.cascade import Cascade
from fluksio_live.journal import Reading
from fluksio_live.outlet import NodeOutlet
from fluksio_live.post import TOPIC, Inbox, Post
from fluksio_live.problems import problems_of, report_missing_artifacts
from fluksio_live.register import Register, Standing

log = logging.getLogger(__name__)
QUEUE = "fluksio.live"
TICK = 1.0
SURVEY = 2.0
WIND_DOWN = 1.0


class Hosting:
    def __init__(self, post: Post, register: Register) -> None:
        self._post, self._register, self._engine = post, register, post.engine
        self._hosts: dict[str, threading.Event] = {}
        """By flow, what wakes the task that hosts it."""
        self._changed = threading.Condition()
        self._stopped = threading.Event()
        self._send: Callable[[str], None] = lambda name: None

    @property
    def possible(self) -> bool:
        """Whether any process may host flows. An engine for one command does not."""
        return self._engine.settings.executes == "all" or bool(self._engine.settings.broker)

    def start(self) -> None:
        self._post.journal.open()
        self._send = self._engine.executor.add_queue(QUEUE, self._host, self._stop)
        if self._engine.settings.executes == "all":
            self._engine.transport.subscribe(TOPIC, self._hear)
            threading.Thread(target=self._survey, name="live flows", daemon=True).start()

    def _stop(self) -> None:
        self._stopped.set()
        for name in list(self._hosts):
            self._nudge(name)
        with self._changed:
            self._changed.wait_for(lambda: not self._hosts, self._engine.settings.grace + 10)
        self._post.threads.shutdown(wait=False)
        self._post.journal.close()

    def announce_change(self, name: str) -> None:
        self._engine.transport.publish(TOPIC, {"changed": name})
        if self.possible and (standing := self._register.find(name)):
            self._offer(standing)

    def _offer(self, standing: Standing) -> None:
        name = standing.wiring.flow.name
        if name not in self._hosts and self._register.needs_host(standing):
            self._send(name)

    def _hear(self, message: Json) -> None:
        if "readings" in message:
            self._post.hear(message)
        elif "changed" in message:
            self._nudge(message["changed"])
        elif inbox := self._post.inboxes.get(message["trigger"].partition(".")[0]):
            activation, now = inbox.activation, time.time()
            if node := activation.nodes.get(message["trigger"]):
                activation.trigger(node, {n: Reading(v, now) for n, v in message["values"].items()})

    def _nudge(self, name: str) -> None:
        """Have the flow's host look at it now."""
        if wake := self._hosts.get(name):
            wake.set()

    def _survey(self) -> None:
        while not self._stopped.is_set():
            with suppress(Unavailable):
                for standing in self._register.all():
                    self._offer(standing)
            self._stopped.wait(SURVEY)

    def _host(self, name: str) -> None:
        wake = threading.Event()
        with self._changed:
            if self._stopped.is_set() or self._hosts.setdefault(name, wake) is not wake:
                return
        try:
            if self._register.claim(name):
                last: Cascade | None = None
                try:
                    while activation := self._serve(name, wake, last):
                        # With no lease, another host may have gone on meanwhile.
                        last = activation.cascade if activation.leased else None
                    if left := last and sum(len(line.turns) for line in last.lines.values()):
                        log.warning("Flow %s stopped with %d calls waiting.", name, left)
                finally:
                    self._register.release(name)
        except Unavailable as error:
            log.warning("Flow %s waits for the database. %s", name, error)
        except Exception:
            log.exception("Flow %s met a fault in the engine", name)
        finally:
            with self._changed:
                del self._hosts[name]
                self._changed.notify_all()
            self._engine.announce("flow_state", flow=name, run=None)

    def _serve(self, name: str, wake: threading.Event, last: Cascade | None) -> Activation | None:
        """Be one activation of the flow, if one is due, and return it when it has ended."""
        standing, confirmed = self._register.find(name), time.monotonic()
        if self._stopped.is_set() or not (standing and standing.enabled):
            return None
        if not self._register.confirm(name, None):
            return None
        with ExitStack() as cleanup:
            inbox = self._activate(standing, confirmed, last, cleanup)
            run, going = inbox.activation.run, self._register.confirm(name, standing.since)
            inbox.activation.confirmed = self._register.find(name)
            run.announce("flow_state")
            while going and not self._stopped.is_set():
                wake.wait(TICK)
                wake.clear()
                while run.afterwards:
                    run.afterwards.pop()()
                with suppress(Unavailable):  # the flow goes on for as long as its lease does
                    going = not self._stopped.is_set() and self._tend(standing, inbox)
            if self._stopped.is_set():  # no timer outlasts the process
                inbox.activation.release_held()
            elif inbox.activation.leased:
                later = self._register.find(name)
                inbox.activation.has_successor = bool(later and later.enabled)
        return inbox.activation

    def _tend(self, standing: Standing, inbox: Inbox) -> bool:
        """Keep an activation up to date. Returns whether it is to go on."""
        activation, settings = inbox.activation, self._engine.settings
        flow, run = activation.flow, activation.run
        current, now = self._register.find(flow.name), time.monotonic()
        if not standing.goes_on_as(current) or self._secrets(flow) != run.secrets:
            return False
        if activation.leased_until - now < 0.8 * settings.lease:
            owned = self._register.confirm(flow.name, standing.since)
            # Once its lease has run out, it has let messages pass and may have lost its runners.
            if not (owned and activation.leased):
                activation.leased_until = 0
                return False
            activation.leased_until = now + settings.lease
            for renew in run.on_lease:
                renew()
        if standing.wiring.neighbours:
            self._post.follow_neighbours(activation)
        if settings.broker:
            self._post.catch_up(inbox)
        return True

    def _secrets(self, flow: Flow) -> Json:
        found = {}
        for name in flow.secrets:
            try:
                found[name] = self._engine.secrets.get(name)
            except Unavailable:
                raise
            except FluksioError:  # its nodes say so
                continue
        return found

    def _activate(
        self, standing: Standing, confirmed: float, last: Cascade | None, cleanup: ExitStack
    ) -> Inbox:
        post, wiring, flow = self._post, standing.wiring, standing.wiring.flow
        seen = self._register.seen(flow.name)
        activation = Activation(post, standing, self._secrets(flow))
        activation.leased_until, run = confirmed + self._engine.settings.lease, activation.run
        inbox = Inbox(activation, seen)
        with post.lock:
            post.inboxes[flow.name] = inbox
        cleanup.callback(self._leave, activation)
        activation.latest |= post.last_values(wiring)
        problems = problems_of(post, activation)
        for node in flow.nodes:
            activation.store(node.name)
        for kind in sorted({node.type for node in flow.nodes if node.name not in problems}):
            try:
                run.sessions[kind] = self._engine.kinds[kind].open(run)
                cleanup.callback(run.sessions[kind].close)
            except Exception as error:
                problems = {n.name: _why(error) for n in flow.nodes if n.type == kind} | problems
        cleanup.callback(activation.wind_down, WIND_DOWN)
        for node in flow.nodes:
            if node.name in problems:
                activation.cascade.out_of_order.add(node)
                activation.report(node, problems[node.name])
        report_missing_artifacts(post, activation)
        if last:
            activation.take_over(last)
        post.open(inbox)
        for node in flow.nodes:
            if node.name not in problems:
                self._listen(activation, node)
        activation.begin()
        return inbox

    def _listen(self, activation: Activation, node: Node) -> None:
        session = activation.run.sessions[node.type]
        try:
            if hasattr(session, "listen"):
                cast(SourceSession, session).listen(node, NodeOutlet(activation, node))
        except Exception as error:
            activation.report(node, _why(error))

    def _leave(self, activation: Activation) -> None:
        run = activation.run
        with self._post.lock:
            del self._post.inboxes[activation.flow.name]
        while run.afterwards:
            run.afterwards.pop()()
        shutil.rmtree(run.scratch, ignore_errors=True)
        self._engine.hook.run_left(run_id=run.id)
        self._post.journal.flush()


def _why(error: Exception) -> str:
    return str(error) if isinstance(error, FluksioError) else f"It could not start: {error!r}"
