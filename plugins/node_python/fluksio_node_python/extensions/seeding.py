"""Seeds `random`, numpy and torch for a node, and keeps forks from sharing their state."""

from __future__ import annotations

import gc
import importlib.machinery
import sys
from collections.abc import Callable
from typing import Any

seed: int | None = None
# Generators that preloaded libraries made without a seed. Each fork would draw the same from them.
unseeded: dict[int, Any] = {}
unseeded_numpy: list[Any] = []
unwatch: list[Callable[[], None]] = []


def seed_random(module: Any) -> None:
    module.seed(seed if seed is None or seed >= 0 else seed % 2**64)  # it would drop the sign


def seed_numpy(module: Any) -> None:
    # With the first two words alone, it would draw the very numbers that `random` does.
    words = None if seed is None else [seed % 2**32, (seed >> 32) % 2**32, 1]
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


def before_preload(frame: dict[str, Any]) -> None:
    if "random" not in sys.modules and "random" not in frame.get("imports", ()):
        return
    kind = importlib.import_module("random").Random
    original = kind.seed

    def watched(generator: Any, a: Any = None, version: int = 2) -> None:
        original(generator, a, version)
        unseeded.pop(id(generator), None)
        if a is None:
            unseeded[id(generator)] = generator

    kind.seed = watched
    unwatch.append(lambda: setattr(kind, "seed", original))


def preload(frame: dict[str, Any]) -> None:
    while unwatch:
        unwatch.pop()()
    numpy = sys.modules.get("numpy.random")
    if numpy is None:
        return
    for found in gc.get_objects():  # those of earlier preloads are frozen, and not listed
        if numpy.BitGenerator in type(found).__mro__:
            entropy = getattr(found._seed_seq, "entropy", None)
            from_system = isinstance(entropy, int) and entropy >> 64
            if from_system and found is not numpy.mtrand._rand._bit_generator:
                unseeded_numpy.append(found)


def started() -> None:
    sys.meta_path.insert(0, SeedOnImport)
    for generator in unseeded.values():
        generator.seed()
    for generator in unseeded_numpy:
        generator.state = type(generator)().state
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
