"""Learn to read handwritten digits: prepare -> train -> evaluate.

From this folder:

    fluksio run digits --lr 0.1 --wait
    fluksio sweep digits --param lr=0.003,0.03,0.3 --param hidden=16,64 --wait
    fluksio search digits --param 'lr=log(1e-3,1)' --maximize accuracy --prune loss --wait
"""

from collections.abc import Generator
from typing import Any

import numpy as np

from arrays import Reference, load_arrays, save_arrays
from data import Split, split_digits
from fluksio import Flow, Port, node
from model import Network, accuracy, cross_entropy, random_network, train_epoch


@node(provides=Port("split", "artifact"))
def prepare() -> Reference:
    """Depends on no input, so every run after the first takes it from the cache."""
    return save_arrays(split_digits()._asdict(), "split.npz")


@node(
    requires=["split", "lr", "hidden", "epochs", "seed"],
    provides=[
        Port("loss", "float", stream=True),
        Port("weights", "artifact"),
        Port("final_loss", "float"),
    ],
)
def train(
    split: Reference, lr: float, hidden: int, epochs: int, seed: int
) -> Generator[dict[str, float], None, dict[str, Any]]:
    """Each yield is a point on the run's loss curve; the return value goes downstream."""
    data = Split(**load_arrays(split))
    images, labels = data.train_images, data.train_labels
    rng = np.random.default_rng(seed)
    network = random_network(images.shape[1], hidden, rng)
    for _ in range(epochs):
        train_epoch(network, images, labels, lr, rng)
        yield {"loss": cross_entropy(network, images, labels)}
    return {
        "weights": save_arrays(network._asdict(), "weights.npz"),
        "final_loss": cross_entropy(network, images, labels),
    }


@node(requires=["split", "weights"], provides=Port("accuracy", "float"))
def evaluate(split: Reference, weights: Reference) -> float:
    """The share of held-out images that the network reads correctly."""
    data = Split(**load_arrays(split))
    network = Network(**load_arrays(weights))
    return accuracy(network, data.test_images, data.test_labels)


digits = Flow(
    "digits",
    title="Handwritten digits",
    nodes=[prepare, train, evaluate],
    inputs=[
        Port("lr", "float", initial=0.1),
        Port("hidden", "int", initial=64),
        Port("epochs", "int", initial=60),
        Port("seed", "int", initial=0),
    ],
    outputs=["accuracy", "final_loss", "weights"],
)
