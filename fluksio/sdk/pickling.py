"""Pickles a function so that unchanged code gives the same bytes in any process.

The bytes are the node's identity: were they to vary, each submit would make a new version of the
flow and miss the cache. Nothing that runs is left out, so different code gives different bytes.
"""

import functools
import inspect
import io
import os
import pickle
import types
import typing
from collections.abc import Callable
from typing import Any, NewType, TypeVar

import cloudpickle

CACHED_FUNCTION = type(functools.cache(len))
TYPE_ALIAS = getattr(typing, "TypeAliasType", None)  # from Python 3.12
FILENAME = 10  # its place among the arguments of types.CodeType


class StablePickler(pickle._Pickler):
    """cloudpickle's reducers on the pickler that is written in Python, which lets us see sets."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._cloud = cloudpickle.Pickler(file)
        self.dispatch_table = self._cloud.dispatch_table
        self._texts: dict[str, str] = {}

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if type(obj) is str:  # which equal strings are one object is an accident of the process
            obj = self._texts.setdefault(obj, obj)
        super().save(obj, save_persistent_id)  # type: ignore[misc]

    def save_global(self, obj: Any, name: str | None = None) -> None:
        if getattr(obj, "__module__", None) == "__main__":
            raise pickle.PicklingError(f"{obj!r} exists only in this process")
        super().save_global(obj, name)  # type: ignore[misc]

    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if kind in (set, frozenset):
            return kind, (sorted(obj, key=repr),)
        if kind is CACHED_FUNCTION and obj.__module__ == "__main__":
            return functools.lru_cache(**obj.cache_parameters()), (obj.__wrapped__,)
        if kind is NewType and obj.__module__ == "__main__":
            return kind, (obj.__name__, obj.__supertype__)
        if kind is TYPE_ALIAS and obj.__module__ == "__main__" and not obj.__type_params__:
            return kind, (obj.__name__, obj.__value__)
        if kind is types.CodeType:
            # A script's path gives tracebacks their lines. A cell's holds its kernel's process id.
            make, arguments = self._cloud.dispatch_table[kind](obj)
            file = obj.co_filename if os.path.isfile(obj.co_filename) else "<interactive>"
            return make, (*arguments[:FILENAME], file, *arguments[FILENAME + 1 :])
        if kind is TypeVar:
            return _untracked(obj, self.dispatch_table[kind](obj))
        reduced = self._cloud.reducer_override(obj)
        return _untracked(obj, reduced) if issubclass(kind, type) else reduced


def _untracked(definition: Any, reduced: Any) -> Any:
    """Drop the random id by which two pickles share a class. Nodes exchange no objects."""
    tracked = cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_CLASS.get(definition)
    if reduced is NotImplemented or tracked is None:
        return reduced
    make, arguments, *rest = reduced
    if rest:
        attributes = rest[0][0]
        attributes.pop("__slotnames__", None)  # left on a class by pickling one of its instances
        if str(attributes.get("__doc__")).startswith(f"{definition.__name__}("):
            del attributes["__doc__"]  # a dataclass makes it up from the reprs of its defaults
    return make, tuple(None if value is tracked else value for value in arguments), *rest


def dumps(value: Any) -> bytes:
    file = io.BytesIO()
    StablePickler(file).dump(value)
    return file.getvalue()


def culprit(function: Callable[..., Any]) -> str | None:
    """The name of a variable that keeps a function from being pickled."""
    try:
        used = inspect.getclosurevars(function)
    except (TypeError, ValueError):
        return None
    for name, value in {**used.nonlocals, **used.globals}.items():
        try:
            if value is not function:
                dumps(value)
        except Exception:
            return name
    return None
