"""A runner extension that holds BLAS and OpenMP to the number of threads that a call is handed.

A library that is yet to be imported reads it from a variable, and one that is loaded is told.
Whoever sets such a variable, for the engine or in the project, is left alone.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any

VARIABLES = {f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR")}
VARIABLES.add("VECLIB_MAXIMUM_THREADS")
# Unlike `os.environ`, these do not get ahead of a project's `setdefault`.
putenv, unsetenv = os.putenv, os.unsetenv
preloaded: list[Any] = []
set_by_project = False
limit: int | None = None
cores = 0

# OpenBLAS starts its threads when it is told their number, and each would then spin for a tenth of
# a second. This is the logarithm of the cycles that it spins.
putenv("OPENBLAS_THREAD_TIMEOUT", os.environ.get("OPENBLAS_THREAD_TIMEOUT", "20"))


def loaded_pools() -> list[Any]:
    pools = []
    if "numpy" in sys.modules or "torch" in sys.modules:
        with suppress(ImportError):  # a worker may lack it, and is handed no limit
            from threadpoolctl import ThreadpoolController

            pools += ThreadpoolController().lib_controllers
    return pools + [sys.modules["torch"]] if "torch" in sys.modules else pools


def preload(frame: dict[str, Any]) -> None:
    global set_by_project
    set_by_project |= any(name in VARIABLES for name, _ in frame.get("writes", ()))
    preloaded[:] = loaded_pools()


def before_load(call: dict[str, Any]) -> None:
    global limit, cores
    threads, cores = call["handed"].get("threads", (None, cores))
    if threads == limit or set_by_project or any(name in os.environ for name in VARIABLES):
        return
    for name in VARIABLES:
        if threads:
            putenv(name, str(threads))
        else:
            unsetenv(name)
    first = "project" in call
    for pool in preloaded if first else loaded_pools():
        if limit in (None, pool.get_num_threads()):  # or else the project has chosen meanwhile
            pool.set_num_threads(threads or cores)
    limit = threads
