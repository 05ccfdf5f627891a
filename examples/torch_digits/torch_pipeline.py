"""Train a small convolutional network on a worker labelled `gpu`, or here if none is attached.

    fluksio sweep torch_digits --param lr=0.001,0.01 --seed 1,2 --wait

Only the machine that trains needs PyTorch, so it is imported inside the node. The data is the
UCI Optical Recognition of Handwritten Digits set by E. Alpaydin and C. Kaynak, from scikit-learn.
"""

import io
from collections.abc import Generator
from typing import Any

import numpy as np

from fluksio import Flow, Port, load_artifact, node, save_artifact

HELD_OUT = 360


@node(provides=Port("digits", "artifact"))
def prepare() -> dict[str, Any]:
    from sklearn.datasets import load_digits

    data, file = load_digits(), io.BytesIO()
    order = np.random.default_rng(0).permutation(len(data.target))
    np.savez(file, images=data.images[order, None].astype("f4") / 16, labels=data.target[order])
    return save_artifact(file.getvalue(), "digits.npz")


@node(
    requires=["digits", "lr", "epochs"],
    provides=[Port("loss", stream=True), Port("weights", "artifact"), "accuracy"],
    device="gpu",
    device_policy="prefer",
)
def train(
    digits: dict[str, Any], lr: float, epochs: int
) -> Generator[dict[str, Any], None, dict[str, Any]]:
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    device = "cuda" if torch.cuda.is_available() else "cpu"
    data = np.load(load_artifact(digits))
    images, labels = torch.from_numpy(data["images"]), torch.from_numpy(data["labels"])
    batches = DataLoader(
        TensorDataset(images[HELD_OUT:], labels[HELD_OUT:]), 64, shuffle=True, num_workers=2
    )
    model = nn.Sequential(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(576, 10)).to(
        device
    )
    optimiser = torch.optim.Adam(model.parameters(), lr)
    for _ in range(epochs):
        for batch, truth in batches:
            loss = nn.functional.cross_entropy(model(batch.to(device)), truth.to(device))
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
        yield {"loss": loss.detach()}
    guesses = model(images[:HELD_OUT].to(device)).argmax(1).cpu()
    file = io.BytesIO()
    torch.save(model.state_dict(), file)
    return {
        "weights": save_artifact(file.getvalue(), "weights.pt"),
        "accuracy": (guesses == labels[:HELD_OUT]).float().mean(),
    }


torch_digits = Flow(
    "torch_digits",
    nodes=[prepare, train],
    inputs=[Port("lr", initial=0.01), Port("epochs", "int", initial=15)],
    outputs=["accuracy", "weights"],
)
