"""What keeps the nodes of a flow from working, as it is activated."""

from fluksio_core.errors import Invalid
from fluksio_core.flows.model import secret_names
from fluksio_live.activation import Activation
from fluksio_live.post import Post


def problems_of(post: Post, activation: Activation) -> dict[str, str]:
    """By node, the first reason for which it is out of order."""
    flow = activation.flow
    issues = reversed(post.engine.checker.issues(flow))
    problems = {f"{flow.name}.{issue.node}": issue.message for issue in issues}
    for node in flow.nodes:
        for name in secret_names(node.settings):
            if name not in activation.run.secrets:
                problems.setdefault(node.name, f"The secret '{name}' cannot be read. Set it.")
    return problems


def report_missing_artifacts(post: Post, activation: Activation) -> None:
    """The nodes that need one stay in order, since a value can still be posted."""
    wiring = activation.wiring
    for name in wiring.named_artifacts.keys() - activation.latest.keys():
        try:
            post.initial_artifact(wiring, name)
        except Invalid as error:
            for node in wiring.flow.nodes:
                if name in map(wiring.full, node.requires):
                    activation.report(node, f"{error} Then post it, or stop and start the flow.")
