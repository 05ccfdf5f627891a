"""Loads plugins. Built-in ones come through the same entry point as any other."""

import logging
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from fluksio_core import hooks
from fluksio_core.encoding import Json
from fluksio_core.errors import FluksioError, Invalid, listing

log = logging.getLogger(__name__)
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
        except (Exception, SystemExit) as error:
            raise _broken(entry.name, error) from error
    for plugin in extra:
        manager.register(plugin)
    with blaming(manager):
        manager.hook.add_hooks(manager=manager)
    try:
        manager.check_pending()
    except pluggy.PluginValidationError as error:  # a misspelt hook would never be called
        raise _broken(manager.get_name(error.plugin) or "", error) from error
    return manager


@contextmanager
def blaming(manager: pluggy.PluginManager) -> Iterator[None]:
    """Have a fault in a hook name the plugin."""
    try:
        yield
    except FluksioError:
        raise
    except Exception as error:
        names = {
            getattr(impl.function, "__code__", None): impl.plugin_name
            for hook in vars(manager.hook).values()
            for impl in hook.get_hookimpls()
        }
        for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
            if frame.f_code in names:
                log.debug("A plugin failed", exc_info=error)
                raise _broken(names[frame.f_code], error) from error
        raise


def gather(
    hook: pluggy.HookCaller, what: str, check: Callable[[Any], None], **arguments: Any
) -> dict[str, Any]:
    """By name, the things that plugins list in a hook. `check` raises for a malformed one."""

    def by_name(lists: Iterable[Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for thing in (thing for things in lists for thing in things or ()):
            check(thing)
            if found.setdefault(thing.name, thing) is not thing:
                raise FluksioError(f"Two plugins provide the {what} '{thing.name}'. Disable one.")
        return found

    try:
        return by_name(hook(**arguments))
    except FluksioError:
        raise
    except Exception:
        for one in hook.get_hookimpls():  # pluggy does not say whose answer is which
            try:
                by_name([] if one.wrapper else [one.function(*map(arguments.get, one.argnames))])
            except Exception as error:
                raise _broken(one.plugin_name, error) from error
        raise


def describe(manager: pluggy.PluginManager) -> list[Json]:
    def described(entry: EntryPoint) -> Json:
        plugin, source = manager.get_plugin(entry.name), entry.dist
        return {
            "name": entry.name,
            "loaded": plugin is not None,
            "distribution": f"{source.name} {source.version}" if source else "",
            "hooks": sorted(hook.name for hook in manager.get_hookcallers(plugin) or ()),
        }

    return [described(entry) for entry in sorted(entry_points(group=ENTRY_POINT), key=str)]


def _broken(name: str, error: BaseException) -> FluksioError:
    return FluksioError(
        f"Plugin '{name}' failed to load: {error!r}. "
        f"Repair or uninstall it, or leave it out with FLUKSIO_DISABLE={name}."
    )
