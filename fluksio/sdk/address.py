"""Finds the engine: arguments first, then the environment, then the nearest data folder."""

import fcntl
import json
import os

from fluksio.errors import ApiError

FOLDER = ".fluksio"
CLIENT_FILE = "client.json"
SERVE_LOCK = "serve.lock"


class NoEngine(ApiError):
    """No URL was given, and no engine runs on the nearest data folder."""

    def __init__(self, home: str | None) -> None:
        where = f"on {home}" if home else "here"
        super().__init__(
            0, f"No engine is running {where}. Start one with `fluksio serve`, or set FLUKSIO_URL."
        )


def nearest_home(holding: str = "") -> str | None:
    """The nearest data folder upwards, or the nearest that holds a file of that name."""
    if home := os.environ.get("FLUKSIO_DATA_DIR"):
        return os.path.abspath(os.path.expanduser(home))
    folder = os.getcwd()
    while not os.path.exists(os.path.join(folder, FOLDER, holding)):
        if folder == (folder := os.path.dirname(folder)):
            return global_home() if os.path.exists(os.path.join(global_home(), holding)) else None
    return os.path.join(folder, FOLDER)


def global_home() -> str:
    return os.path.expanduser(f"~/{FOLDER}")


def read_client_file(home: str | None) -> dict[str, str]:
    if home is None or not os.path.exists(path := os.path.join(home, CLIENT_FILE)):
        return {}
    try:
        with open(path, "rb") as file:
            return {key: str(value) for key, value in json.load(file).items() if value}
    except (OSError, ValueError, AttributeError) as error:
        raise ApiError(0, f"{path} cannot be read: {error}. Repair or delete it.") from None


def write_client_file(home: str, **content: str) -> None:
    staged = os.path.join(home, f".{CLIENT_FILE}.{os.getpid()}")
    with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        json.dump(content, file)
    os.replace(staged, os.path.join(home, CLIENT_FILE))


def _has_stopped(home: str) -> bool:
    try:
        with open(os.path.join(home, SERVE_LOCK)) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def normalize(url: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/api/v1")
    return url if "://" in url else f"http://{url}"


def locate(url: str = "", token: str = "") -> tuple[str, str]:
    url = url or os.environ.get("FLUKSIO_URL", "")
    token = (token or os.environ.get("FLUKSIO_TOKEN", "")).strip()
    if url and token:
        return normalize(url), token
    home = nearest_home(CLIENT_FILE)
    stored = read_client_file(home)
    if not url:
        # By now the port of an engine that has stopped may be someone else's.
        if not home or "url" not in stored or ("login" not in stored and _has_stopped(home)):
            raise NoEngine(nearest_home())
        url = stored["url"]
    # A stored token goes only to the engine that it is for.
    urls = {
        normalize(u).replace("//localhost", "//127.0.0.1") for u in (url, stored.get("url", ""))
    }
    return normalize(url), token or (stored.get("token", "") if len(urls) == 1 else "")
