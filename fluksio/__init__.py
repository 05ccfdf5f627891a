"""Fluksio: ML pipelines that finish.

Inside a node, `import fluksio` gives the runner's module of the same names.
"""

from fluksio.sdk.declare import Flow, Port, builtin, node, use
from fluksio.sdk.outside import emit, load_artifact, load_checkpoint, save_artifact, save_checkpoint

__all__ = [
    "Flow",
    "Port",
    "builtin",
    "emit",
    "load_artifact",
    "load_checkpoint",
    "node",
    "save_artifact",
    "save_checkpoint",
    "use",
]
