"""What git knows of a project. It is started only where its files do not tell."""

import os
from collections.abc import Iterable
from contextlib import suppress


def repository_of(folder: str) -> str | None:
    while not os.path.exists(f"{folder}/.git"):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def global_excludes(repository: str) -> str:
    """The path of the user's own ignore file. Git is started only if its settings may name one."""
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    named = [os.environ.get(f"GIT_CONFIG_{scope}", "") for scope in ("SYSTEM", "GLOBAL")]
    usual = ["/etc/gitconfig", f"{folder}/git/config", "~/.gitconfig", f"{repository}/.git/config"]
    settings = b""
    for path in named + usual:
        with suppress(OSError), open(os.path.expanduser(path), "rb") as file:
            settings += file.read().lower()
    question = ("config", "--path", "core.excludesFile")
    if (b"excludesfile" in settings or b"[include" in settings) and (
        path := _git(repository, *question).removesuffix("\n")
    ):
        return os.path.join(repository, path)
    return f"{folder}/git/ignore"


def _git(folder: str, *words: str) -> str:
    """What git prints; nothing if it fails or is not installed."""
    import subprocess

    command = ["git", "--no-optional-locks", *words]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(done.stdout)


def git_commit(root: str, files: Iterable[str]) -> str:
    """The commit that a project is at, with `-dirty` for uncommitted work; empty outside git."""
    repository = repository_of(root)
    if repository is None:
        return ""
    lines = _git(root, "status", "--porcelain=v2", "--branch", "-z").split("\0")
    commit = lines[0].removeprefix("# branch.oid ")
    if commit in ("", "(initial)"):
        return ""
    # Untracked data or output changes no code, so it leaves the commit clean.
    untracked = tuple(os.path.join(repository, line[2:]) for line in lines if line[:1] == "?")
    paths = (os.path.normpath(os.path.join(root, path)) for path in files)
    changed = any(line[:2] in ("1 ", "2 ", "u ") for line in lines)
    dirty = changed or (untracked and any(path.startswith(untracked) for path in paths))
    return commit + "-dirty" if dirty else commit
