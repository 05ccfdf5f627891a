"""The hook that this plugin declares. Implement it with `hookimpl(optionalhook=True)`."""

from pathlib import Path

from fluksio_core.hooks import hookspec


@hookspec
def runner_extensions() -> list[Path] | None:
    """Modules to load in every runner, named by their stems. Asked once as the engine opens."""
