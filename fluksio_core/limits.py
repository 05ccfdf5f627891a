"""The limits that a variable can change. They are read once, as the engine loads."""

import os


def limit(variable: str, default: int, most: int) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    if not (text.isascii() and text.isdigit() and 0 < int(text) <= most):
        raise SystemExit(f"error: {variable}: '{text}' is not a whole number from 1 to {most}.")
    return int(text)


# A database holds no more than 1 GB in a field, and a run's result is one.
MAX_MESSAGE = limit("FLUKSIO_MAX_MESSAGE_MIB", 32, 512) << 20
MAX_NESTING = limit("FLUKSIO_MAX_NESTING", 64, 200)  # Python's own recursion limit is near
MAX_SWEEP = limit("FLUKSIO_MAX_SWEEP", 100_000, 10_000_000)
MAX_NODES = limit("FLUKSIO_MAX_FLOW_NODES", 5000, 100_000)
