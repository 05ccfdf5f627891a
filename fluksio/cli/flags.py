"""Tells a verb's own flags from those that name a flow's inputs."""

from argparse import Action, ArgumentParser
from collections.abc import Collection
from typing import NamedTuple

from fluksio.errors import ClientError


class Flags(NamedTuple):
    inputs: list[tuple[str, str | None]]
    """The flags that the verb does not know, each with its value if it has one."""
    own: set[str]
    """The names of the verb's own flags that were used."""

    def take(self, inputs: Collection[str], *names: str) -> list[str]:
        """Remove a `Yielding` flag under those of its names that no input has; give its values."""
        mine = set(names).difference(inputs)
        taken = [(name, text) for name, text in self.inputs if name in mine]
        self.inputs[:] = [(name, text) for name, text in self.inputs if name not in mine]
        for name, text in taken:
            if text is None:
                raise ClientError(f"--{name.replace('_', '-')} needs a value.")
        return [text for _, text in taken if text is not None]

    def take_one(self, inputs: Collection[str], *names: str) -> str | None:
        values = self.take(inputs, *names)
        if values[1:]:
            raise ClientError(f"--{names[0]} is given twice. Give it once.")
        return values[0] if values else None


class Yielding(Action):
    """A flag of the verb, unless the flow has an input of that name. `Flags.take` reads it."""


def _name(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")


def split_flags(parser: ArgumentParser, words: list[str]) -> tuple[list[str], Flags]:
    """Tell the verb's arguments from the flow's. argparse would take `-1e-3` for a flag."""
    known = parser._option_string_actions
    kept: list[str] = []
    flags, rest = Flags([], set()), words[::-1]
    while rest:
        word = rest.pop()
        flag, equals, text = word.partition("=")
        if not word.startswith("--"):
            more = equals and kept and kept[-1].startswith("--param=")
            kept.append(f"--param={word}" if more else word)
            continue
        flag = flag if flag in known else f"--{_name(flag).replace('_', '-')}"
        action = known.get(flag)
        value = text if equals else None
        takes_value = action is None or action.nargs != 0
        if value is None and takes_value and rest and not rest[-1].startswith("--"):
            value = rest.pop()
        if action is None or isinstance(action, Yielding):
            flags.inputs.append((_name(flag), value))
        else:
            flags.own.add(_name(flag))
            kept.append(flag if value is None else f"{flag}={value}")
    return kept, flags


def refuse_clashes(flow: str, inputs: Collection[str], flags: Flags, assigned: list[str]) -> None:
    """A flag could mean the verb's or the flow's, unless --param gives the flow its own."""
    settled = {"seed", "param", *(_name(text.partition("=")[0].strip()) for text in assigned)}
    for name in sorted(flags.own.intersection(inputs) - settled):
        other = " and --wait-timeout S for the wait" if name == "timeout" else ""
        raise ClientError(
            f"--{name} is both a flag of this command and an input of flow '{flow}'. "
            f"Write --param {name}=VALUE for the input{other}."
        )


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ClientError(f"--param or --set takes NAME=VALUE, not '{text}'.")
    return _name(name.strip()), value
