"""The hook that this plugin declares. Implement it with `hookimpl(optionalhook=True)`."""

from fluksio_core.hooks import hookspec


@hookspec
def runner_extensions() -> list[str] | None:
    """The names of modules to send to every runner. Asked once as the engine opens."""
