"""A classifier with one hidden layer, trained by minibatch gradient descent."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]

CLASSES = 10
BATCH_SIZE = 16


class Network(NamedTuple):
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats


def random_network(pixels: int, hidden: int, rng: np.random.Generator) -> Network:
    # Scaled by fan-in, so that one learning rate suits narrow and wide layers alike.
    return Network(
        hidden_weights=rng.normal(scale=np.sqrt(2 / pixels), size=(pixels, hidden)),
        hidden_bias=np.zeros(hidden),
        output_weights=rng.normal(scale=np.sqrt(1 / hidden), size=(hidden, CLASSES)),
        output_bias=np.zeros(CLASSES),
    )


def forward(network: Network, images: Floats) -> tuple[Floats, Floats]:
    """Return the hidden activations and the log probability of each class."""
    activations = np.maximum(images @ network.hidden_weights + network.hidden_bias, 0)
    logits = activations @ network.output_weights + network.output_bias
    logits -= logits.max(axis=1, keepdims=True)  # keeps exp() from overflowing
    return activations, logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def gradients(network: Network, images: Floats, labels: Labels) -> Network:
    """Return the gradient of `cross_entropy` with respect to each parameter."""
    activations, log_probabilities = forward(network, images)
    output_error = (np.exp(log_probabilities) - np.eye(CLASSES)[labels]) / len(labels)
    hidden_error = (output_error @ network.output_weights.T) * (activations > 0)
    return Network(
        hidden_weights=images.T @ hidden_error,
        hidden_bias=hidden_error.sum(axis=0),
        output_weights=activations.T @ output_error,
        output_bias=output_error.sum(axis=0),
    )


def train_epoch(
    network: Network, images: Floats, labels: Labels, lr: float, rng: np.random.Generator
) -> None:
    """Show the network every image once, in random order, updating it in place."""
    order = rng.permutation(len(labels))
    for start in range(0, len(order), BATCH_SIZE):
        batch = order[start : start + BATCH_SIZE]
        slopes = gradients(network, images[batch], labels[batch])
        for parameter, slope in zip(network, slopes, strict=True):
            parameter -= lr * slope


def cross_entropy(network: Network, images: Floats, labels: Labels) -> float:
    _, log_probabilities = forward(network, images)
    return float(-log_probabilities[np.arange(len(labels)), labels].mean())


def accuracy(network: Network, images: Floats, labels: Labels) -> float:
    _, log_probabilities = forward(network, images)
    return float((log_probabilities.argmax(axis=1) == labels).mean())
