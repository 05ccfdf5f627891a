"""Loads plugins. Built-in ones come through the same entry point as any other."""

from collections.abc import Iterable
from importlib.metadata import entry_points

import pluggy

from fluksio_core import hooks
from fluksio_core.errors import FluksioError, Invalid, listing

ENTRY_POINT = "fluksio.plugins"


def load_plugins(
    disabled: Iterable[str] = (), extra: Iterable[object] = ()
) -> pluggy.PluginManager:
    """A manager of its own for each engine. An entry point that is a class is instantiated."""
    manager = pluggy.PluginManager("fluksio")
    manager.add_hookspecs(hooks)
    entries = entry_points(group=ENTRY_POINT)
    for name in sorted(set(disabled) - entries.names):
        known = listing(sorted(entries.names))
        raise Invalid(f"There is no plugin '{name}' to disable. The plugins are: {known}.")
    for entry in entries:
        if entry.name in disabled or manager.has_plugin(entry.name):
            continue
        try:
            plugin = entry.load()
            manager.register(plugin() if isinstance(plugin, type) else plugin, entry.name)
        except Exception as error:
            raise FluksioError(
                f"Plugin '{entry.name}' failed to load: {error!r}. "
                f"Repair or uninstall it, or start with --disable {entry.name}."
            ) from error
    for plugin in extra:
        manager.register(plugin)
    manager.hook.add_hooks(manager=manager)
    return manager
