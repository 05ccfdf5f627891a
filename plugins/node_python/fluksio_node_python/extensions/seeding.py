"""Seeds `random`, numpy and torch for a node, and keeps forks from sharing their state."""

from __future__ import annotations

import importlib.machinery
import sys
from collections.abc import Callable
from typing import Any

seed: int | None = None


def seed_random(module: Any) -> None:
    module.seed(seed if seed is None or seed >= 0 else seed % 2**64)  # it would drop the sign


def seed_numpy(module: Any) -> None:
    words = None if seed is None else [seed % 2**32, (seed >> 32) % 2**32]
    module.seed(seed if seed is not None and 0 <= seed < 2**32 else words)


def seed_torch(module: Any) -> None:
    if seed is None:
        module.default_generator.seed()
    else:
        module.manual_seed(seed)


LIBRARIES: dict[str, Callable[[Any], None]] = {
    "random": seed_random,
    "numpy.random": seed_numpy,
    "torch": seed_torch,
}


def seed_libraries() -> None:
    for name, reseed in LIBRARIES.items():
        if name in sys.modules:
            reseed(sys.modules[name])


class SeedOnImport:
    """Seeds a library that is first imported while the node runs."""

    @staticmethod
    def find_spec(
        name: str, path: Any, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in LIBRARIES or seed is None:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_seed(module: Any) -> None:
            del spec.loader.exec_module
            execute(module)
            LIBRARIES[name](module)

        spec.loader.exec_module = execute_and_seed
        return spec  # type: ignore[no-any-return]


def started() -> None:
    sys.meta_path.insert(0, SeedOnImport)
    seed_libraries()


def before_load(call: dict[str, Any]) -> None:
    global seed
    previous, seed = seed, call["seed"]
    if seed is not None or previous is not None:
        seed_libraries()


def before_call(call: dict[str, Any]) -> None:
    # Again, since whether the node's modules drew numbers as they loaded depends on other nodes.
    if seed is not None:
        before_load(call)
