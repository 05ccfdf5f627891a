"""What every transport promises."""

import math
from queue import SimpleQueue
from typing import Any

import pytest

from fluksio_core.interfaces import Transport

PATIENCE = 30
Pair = tuple[Transport, Transport]


def _inbox(transport: Transport, topic: str) -> SimpleQueue[Any]:
    inbox: SimpleQueue[Any] = SimpleQueue()
    transport.subscribe(topic, inbox.put)
    return inbox


class TransportContract:
    @pytest.fixture
    def transports(self) -> Pair:
        """Two ends, as two processes would hold them. For one process, the same one twice."""
        raise NotImplementedError

    def test_each_subscriber_hears_each_message_once_and_in_order(self, transports: Pair) -> None:
        inboxes = [_inbox(transport, "news") for transport in transports]
        other = _inbox(transports[1], "other")

        for number in range(500):
            transports[0].publish("news", {"number": number})
        transports[0].publish("other", {})

        for inbox in inboxes:
            assert [inbox.get(timeout=PATIENCE)["number"] for _ in range(500)] == list(range(500))
        assert other.get(timeout=PATIENCE) == {}
        assert all(inbox.empty() for inbox in inboxes)

    def test_values_and_bytes_arrive_unchanged(self, transports: Pair) -> None:
        inbox = _inbox(transports[1], "news")
        message = {"values": [math.inf, "NaN", 2**70, 1.0, True, "\0é"], "data": bytes(range(256))}

        transports[0].publish("news", message)

        assert repr(sorted(inbox.get(timeout=PATIENCE).items())) == repr(sorted(message.items()))

    def test_who_has_left_hears_no_more(self, transports: Pair) -> None:
        left: list[Any] = []
        transports[1].subscribe("news", left.append)()
        staying = _inbox(transports[1], "news")

        transports[0].publish("news", {"number": 1})

        assert staying.get(timeout=PATIENCE) == {"number": 1}
        assert left == []
