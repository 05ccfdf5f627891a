"""`fluksio backup` and `fluksio restore`. They work on the store itself."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fluksio.cli.engines import engine_errors
from fluksio.cli.output import count, report
from fluksio.sdk.address import nearest_home
from fluksio_core.encoding import Json
from fluksio_core.interfaces import Verb
from fluksio_core.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=lambda text: Path(text).expanduser().absolute(), help="the backup")
    add("--data-dir", metavar="D", help="the engine's data folder (FLUKSIO_DATA_DIR)")
    add("--database", metavar="URL", help="its PostgreSQL URL (FLUKSIO_DATABASE)")
    add("--artifacts", metavar="URL", help="its artifact store (FLUKSIO_ARTIFACTS)")
    add("--json", action="store_true", help="print JSON")


def _settings(arguments: Namespace, home: str | None) -> Settings:
    stores = {"database": arguments.database, "artifacts": arguments.artifacts}
    # With every plugin, or a disabled one's tables would be left behind.
    return Settings.from_environment(home, broker="", disabled=frozenset(), **stores)


def _report(arguments: Namespace, counts: Json, sentence: str) -> int:
    copied = f"{count(counts['runs'], 'run')} and {count(counts['artifacts'], 'artifact')}"
    return report(counts, [f"{sentence.format(copied)} {arguments.folder}"], as_json=arguments.json)


def backup(arguments: Namespace) -> int:
    from fluksio_operations import copying

    with engine_errors():
        settings = _settings(arguments, arguments.data_dir or nearest_home())
        return _report(arguments, copying.back_up(settings, arguments.folder), "Backed up {} to")


def restore(arguments: Namespace) -> int:
    from fluksio_operations import copying

    with engine_errors():
        counts = copying.restore(arguments.folder, _settings(arguments, arguments.data_dir))
        return _report(arguments, counts, "Restored {} from")


VERBS = [
    Verb("backup", "copy the whole history into a new folder", add_arguments, backup),
    Verb("restore", "copy a backup or a data folder into an empty store", add_arguments, restore),
]
