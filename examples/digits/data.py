"""Handwritten digits, split once into a training and a test set.

The images are scikit-learn's copy of the UCI data set "Optical Recognition of Handwritten
Digits", by E. Alpaydin and C. Kaynak: 1,797 digits of 8 by 8 pixels.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

Images = NDArray[np.float64]
Labels = NDArray[np.int64]

DARKEST_PIXEL = 16
TEST_SHARE = 0.25
# Not the run's seed: accuracies are only comparable when measured on the same images.
SPLIT_SEED = 0


class Split(NamedTuple):
    train_images: Images
    test_images: Images
    train_labels: Labels
    test_labels: Labels


def split_digits() -> Split:
    """Scale the pixels to [0, 1] and hold out the same share of every digit."""
    images, labels = load_digits(return_X_y=True)
    parts = train_test_split(
        images / DARKEST_PIXEL,
        labels,
        test_size=TEST_SHARE,
        stratify=labels,
        random_state=SPLIT_SEED,
    )
    return Split(*parts)
