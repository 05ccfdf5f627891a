"""Sees the paths that common libraries hand to compiled code, which opens them unobserved."""

from __future__ import annotations

import re
import sys
from abc import ABCMeta
from functools import wraps
from typing import Any

from fluksio_cache.extensions import importing, observing

# By module, each such function with the path's position and its kind.
NATIVE = {
    "torch.serialization": [("_open_zipfile_writer_file.__init__", 1, "write")],
    "torch.jit._script": [("RecursiveScriptModule.save", 1, "write")],
    "pandas.io.parquet": [("PyArrowImpl.write", 2, "write")],
    "pyarrow.parquet.core": [("ParquetWriter.__init__", 1, "write")],
    "pyarrow.feather": [("write_feather", 1, "write")],
    "pyarrow.util": [("_stringify_path", 0, "named")],
    "h5py._hl.files": [("make_fid", 0, "by mode")],
    "safetensors": [("serialize_file", 1, "write"), ("safe_open", 0, "named")],
    "xgboost.core": [
        ("Booster.save_model", 1, "write"),
        ("Booster.load_model", 1, "named"),
        ("DMatrix.__init__", 1, "named"),
    ],
    "catboost.core": [("CatBoost.save_model", 1, "write"), ("CatBoost.load_model", 1, "named")],
    "polars._utils.various": [("normalize_filepath", 0, "named")],
    "polars.dataframe.frame": [(f"DataFrame.write_{to}", 1, "write") for to in ("csv", "parquet")],
    "cv2": [("imwrite", 0, "write"), ("imread", 0, "named")],
    "faiss": [("write_index", 1, "write"), ("read_index", 0, "named")],
}
# As in `data/*.csv`, or in `train.txt?format=libsvm`.
BEFORE_PATTERN = re.compile(r"([^*?\[\n]{0,1000})[*?\[]")
KEYWORDS = ("filename", "fname", "file", "f", "dest", "data")


def watch_module(module: Any) -> None:
    for name, position, kind in NATIVE[module.__name__]:
        class_name, _, function_name = name.rpartition(".")
        owner = getattr(module, class_name, None) if class_name else module
        if function := getattr(owner, function_name, None):  # other versions may lack it
            watched = watching(function, position, kind)
            watched.__module__ = module.__name__  # where pickle then finds it
            setattr(owner, function_name, watched)


def watching(function: Any, position: int, kind: str) -> Any:
    is_class = isinstance(function, type)

    def watched(*arguments: Any, **options: Any) -> Any:
        arguments = arguments[is_class:]
        given = list(arguments[position:]) or [options[k] for k in KEYWORDS if k in options]
        path, mode, *_ = *given, None, None
        use = kind if kind != "by mode" else "write" if mode in ("w", "w-", "x") else "named"
        observing.see(use, path, sys._getframe(1))
        if use == "named" and isinstance(path, str) and (start := BEFORE_PATTERN.match(path)):
            import glob  # whose listing of the folders is observed too

            for each in filter(None, (start[1], *glob.glob(path, recursive=True))):
                observing.see(use, each, sys._getframe(1))
        return function(*arguments, **options)

    if not is_class:
        return wraps(function)(watched)
    # A compiled class takes no subclass, and annotations and `isinstance` need a class.
    stand_in = ABCMeta(function.__name__, (), {"__new__": watched})
    stand_in.register(function)
    return stand_in


importing.after_load.update(dict.fromkeys(NATIVE, watch_module))
