"""What a source, such as a schedule or a subscription, sends its values through."""

from fluksio_core.encoding import Json
from fluksio_core.errors import FluksioError
from fluksio_core.flows.model import Node
from fluksio_core.runs.calls import NodeCall
from fluksio_live.activation import Activation


class NodeOutlet:
    def __init__(self, activation: Activation, node: Node) -> None:
        self._activation, self._node, self.since = activation, node, activation.since
        self._call = NodeCall(activation.run, node, {}, 0)

    def send(self, values: Json) -> None:
        activation = self._activation
        if activation.speaking:
            try:
                activation.speak(self._call, values)
            except FluksioError as error:
                self.report(str(error))
            else:
                activation.count(self._node)

    def report(self, problem: str) -> None:
        if self._activation.speaking:
            self._activation.report(self._node, problem)
