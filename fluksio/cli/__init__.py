"""The `fluksio` command. A verb's module is imported only when the verb is typed."""

import argparse
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NoReturn

from fluksio.cli.patience import showing_patience
from fluksio.errors import ClientError

# Each verb has a function of its name, and one called `<name>_arguments`, in its module.
VERBS = {
    "serve": ("serving", "run the engine"),
    "executor": ("serving", "execute runs for web processes elsewhere"),
    "sync": ("syncing", "send the flows that your code declares to the engine"),
    "run": ("submitting", "sync, then run a flow"),
    "sweep": ("submitting", "sync, then run a flow for each combination of parameters"),
    "retry": ("submitting", "run again: some runs, or what is unfinished in a sweep"),
    "runs": ("reading", "list runs, newest first"),
    "show": ("reading", "show a run's parameters, nodes and result"),
    "logs": ("reading", "print what a run's nodes printed"),
    "artifacts": ("artifacts", "list a run's artifacts, or download one"),
    "export": ("exporting", "write runs or their series as csv, jsonl or parquet"),
    "status": ("status", "show the engine's flows and what they are doing"),
    "cancel": ("managing", "cancel runs, or a sweep"),
    "delete": ("managing", "delete runs"),
    "secrets": ("managing", "list, set or delete secrets"),
    "tokens": ("tokens", "list, create or revoke tokens, or print a sign-in link"),
    "plugins": ("plugins", "list the plugins that the engine has loaded"),
    "login": ("managing", "remember an engine elsewhere, and its token"),
}
PROMPTING = ("secrets", "login")


class Parser(argparse.ArgumentParser):
    split: Callable[["Parser", list[str]], tuple[list[str], Any]] | None = None
    """Takes a flow's own flags out of the arguments, for the verbs that have them."""

    def error(self, message: str) -> NoReturn:
        raise ClientError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def _require_verb(verb: Any) -> None:
    if verb.name in VERBS:
        raise ValueError(f"The verb '{verb.name}' is built in")


def _plugin_verbs() -> dict[str, Any]:
    from fluksio.cli.engines import engine_errors
    from fluksio_core.plugins import gather, load_plugins
    from fluksio_core.settings import disabled_in_environment

    with engine_errors():
        return gather(load_plugins(disabled_in_environment()).hook.cli_verbs, "verb", _require_verb)


def _usage() -> str:
    helps = {name: text for name, (_, text) in VERBS.items()}
    helps = helps | dict(sorted((n, verb.help) for n, verb in _plugin_verbs().items())) | helps
    lines = [f"  {name:<13}{text}" for name, text in helps.items()]
    return "\n".join(["usage: fluksio VERB [--help] ...", "", *lines])


def _dispatch(name: str, words: list[str]) -> int:
    if name in ("-h", "--help"):
        print(_usage())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print("fluksio", version("fluksio-core"))
        return 0
    if name in VERBS:
        module, text = importlib.import_module(f"fluksio.cli.{VERBS[name][0]}"), VERBS[name][1]
        add_arguments, run = getattr(module, f"{name}_arguments"), getattr(module, name)
    elif verb := _plugin_verbs().get(name):
        add_arguments, run, text = verb.add_arguments, verb.run, verb.help
    else:
        raise ClientError(f"There is no verb '{name}'.\n{_usage()}")
    parser = Parser(prog=f"fluksio {name}", description=text, allow_abbrev=False)
    add_arguments(parser)
    words, inputs = parser.split(parser, words) if parser.split else (words, None)
    arguments = parser.parse_args(words, argparse.Namespace(inputs=inputs))
    with nullcontext() if name in PROMPTING else showing_patience(parser.prog):
        return int(run(arguments))


def main(arguments: Sequence[str] | None = None) -> int:
    name, *words = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return _dispatch(name, words)
    except BrokenPipeError:  # `head` has seen enough
        return 0
    except (ClientError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        try:
            sys.stdout.flush()
        except BrokenPipeError:  # or Python would try again as it exits, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
