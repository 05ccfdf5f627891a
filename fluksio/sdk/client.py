"""A Python client of the HTTP API."""

from __future__ import annotations

import hashlib
import http.client
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from fluksio.errors import ApiError
from fluksio.sdk.address import locate
from fluksio.sdk.connection import Connection, route, to_json
from fluksio.sdk.files import whole_file

__all__ = ["ApiError", "Client", "RunHandle"]

Json = dict[str, Any]
Names = Iterable["str | RunHandle"]
PENDING = ("queued", "running")
LONG_POLL = 30.0
UPLOAD_BATCH = 20 << 20


def _joined(names: Names) -> str:
    if isinstance(names, str):
        return names
    return ",".join(name.id if isinstance(name, RunHandle) else name for name in names)


def _selection(selectors: Json) -> Json:
    """For a body, which holds any number of ids where a proxy limits an address."""
    given = {name: value for name, value in selectors.items() if value is not None}
    texts = {k: _joined(v) if isinstance(v, Iterable) else str(v) for k, v in given.items()}
    return {name: text for name, text in texts.items() if text}


class Client:
    """Without arguments it uses FLUKSIO_URL and FLUKSIO_TOKEN, or the nearest `.fluksio`."""

    def __init__(self, url: str = "", token: str = "") -> None:
        self.url, self.token = locate(url, token)
        self._http = Connection(self.url, self.token)
        self.request = self._http.call
        """`request(method, path, body, **query)` calls any route under /api/v1."""

    def _object(self, method: str, *parts: str, body: Any = None, **query: Any) -> Json:
        answer: Json = self.request(method, route(*parts), body, **query)
        return answer

    def _array(self, method: str, *parts: str, body: Any = None, **query: Any) -> list[Any]:
        answer = self.request(method, route(*parts), body, **query)
        items: list[Any] = answer if isinstance(answer, list) else answer["data"]
        return items

    # Runs

    def submit(
        self,
        flow: str,
        params: Mapping[str, Any] | None = None,
        seed: int | None = None,
        no_cache: bool = False,
        **options: Any,
    ) -> RunHandle:
        """Options are `draft`, `cause` and `idempotency_key`."""
        body = {"params": dict(params or {}), "seed": seed, "no_cache": no_cache, "cause": "sdk"}
        return RunHandle(self, self._object("POST", "runs", "flows", flow, body=body | options))

    def sweep(
        self, flow: str, runs: Iterable[Json], no_cache: bool = False, **options: Any
    ) -> list[RunHandle]:
        """Submit a run for each `{"params": ..., "seed": ...}`, in one group."""
        body = {"runs": list(runs), "no_cache": no_cache, "cause": "sdk"} | options
        rows = self._array("POST", "runs", "flows", flow, "sweep", body=body)
        return [RunHandle(self, row) for row in rows]

    def run(self, run_id: str, wait: float | None = None) -> Json:
        """A run in full; with `wait`, once it has ended or that many seconds have passed."""
        return self._object("GET", "runs", run_id, wait=wait)

    def runs(self, flow: str = "", limit: int = 20, **filters: Any) -> list[Json]:
        """Newest first. Filters are `status`, `group`, `since`, `before`, `offset`, `results`."""
        return self._array("GET", "runs", flow=flow, limit=limit, **filters)

    def overview(self) -> list[Json]:
        return self._array("GET", "runs", "overview")

    def cancel(self, run_id: str) -> Json:
        return self._object("POST", "runs", run_id, "cancel")

    def cancel_group(self, group: str) -> int:
        return int(self._object("POST", "runs", "groups", group, "cancel")["count"])

    def retry(self, run_id: str) -> Json:
        return self._object("POST", "runs", run_id, "retry")

    def retry_group(self, group: str) -> list[Json]:
        return self._array("POST", "runs", "groups", group, "retry")

    def delete(self, run_id: str) -> None:
        self._object("DELETE", "runs", run_id)

    def delete_runs(self, flow: str) -> int:
        return int(self._object("DELETE", "runs", flow=flow)["count"])

    @contextmanager
    def events(self, flow: str = "", types: Iterable[str] = ()) -> Iterator[Iterator[list[Json]]]:
        """Listen from now on. Gives lists of events, and an empty one every two seconds."""

        def batches(response: http.client.HTTPResponse) -> Iterator[list[Json]]:
            with suppress(OSError, http.client.HTTPException, ValueError):
                yield from map(json.loads, response)
            raise self._http.lost("it ended the stream of events")

        with self._http.open("GET", "/events", flow=flow, types=_joined(types)) as response:
            stream = batches(response)
            next(stream)  # sent once the engine listens
            yield stream

    # Series

    def metrics(self, run_id: str, name: str = "", stride: int = 1) -> list[Json]:
        return self._array("GET", "runs", run_id, "metrics", name=name, stride=stride)

    def metric_names(self, ids: Iterable[str] = (), flow: str = "") -> list[str]:
        return self._array("GET", "runs", "metrics", "names", ids=_joined(ids), flow=flow)

    def compare(self, ids: Iterable[str], metric: str, x: str = "") -> Json:
        return self._object(
            "GET", "runs", "series", "compare", ids=_joined(ids), metric=metric, x=x
        )

    # Exports. Filters are `status`, `group`, `since` and `until`.

    def export_metrics(
        self, flow: str = "", ids: Names = (), name: Names = "", stride: int = 1, **filters: Any
    ) -> list[Json]:
        """A row per run, series and step. `export_rows` gives them without holding them all."""
        selectors = {"flow": flow, "ids": ids, "name": name, "stride": stride}
        return list(self.export_rows("metrics", **selectors, **filters))

    def export_runs(
        self,
        flow: str = "",
        ids: Names = (),
        params: Names = "",
        metrics: Names = "",
        **filters: Any,
    ) -> list[Json]:
        """A row per run, with the parameters that varied and the numbers of its result."""
        selectors = {"flow": flow, "ids": ids, "params": params, "metrics": metrics}
        return list(self.export_rows("runs", **selectors, **filters))

    def export_rows(self, table: str, **selectors: Any) -> Iterator[Json]:
        """The rows of `metrics` or `runs`, as they arrive."""
        rest = b""
        for block in self.export_blocks(table, "jsonl", **selectors):
            lines, _, rest = (rest + block).rpartition(b"\n")
            yield from json.loads(b"[" + lines.replace(b"\n", b",") + b"]")

    def export_blocks(self, table: str, format: str, **selectors: Any) -> Iterator[bytes]:
        """The same as `csv` or `jsonl`, in pieces. Raises if it is cut short."""
        body = to_json(_selection(selectors) | {"format": format}).encode()
        with self._http.open("POST", route("runs", "export", table), body) as response:
            while block := self._http.read(response, 1 << 20):
                yield block

    def export_names(self, table: str, **selectors: Any) -> list[str]:
        """What the selected runs have: series for `metrics`, and columns for `runs`."""
        return self._array("POST", "runs", "export", table, "names", body=_selection(selectors))

    # Artifacts

    def upload(
        self,
        bytes_or_path: bytes | str | os.PathLike[str],
        name: str = "",
        media_type: str = "application/octet-stream",
    ) -> Json:
        """Store bytes, a file or a folder; the reference serves as an `artifact` parameter."""
        import tempfile

        from fluksio.sdk.runtime import runner

        with tempfile.TemporaryDirectory() as scratch:
            if not isinstance(bytes_or_path, (str, os.PathLike)) or os.path.isdir(bytes_or_path):
                path, staged = runner.stage_artifact(bytes_or_path, name, media_type, scratch)
                name, media_type = staged["name"], staged["media_type"]
            else:
                path, name = os.fspath(bytes_or_path), name or os.path.basename(bytes_or_path)
            size, query = os.path.getsize(path), {"name": name, "media_type": media_type}
            with (
                open(path, "rb") as file,
                self._http.open("PUT", "/artifacts", file, size, **query) as response,
            ):
                reference: Json = json.loads(self._http.read(response))
        return reference

    def download(self, digest: str) -> bytes:
        return b"".join(self.download_blocks(digest))

    def download_blocks(self, digest: str) -> Iterator[bytes]:
        """An artifact in pieces. Raises at the end if they do not add up to the digest."""
        sha = hashlib.sha256()
        with self._http.open("GET", route("artifacts", digest)) as response:
            while block := self._http.read(response, 1 << 20):
                sha.update(block)
                yield block
        if f"sha256:{sha.hexdigest()}" != digest:
            raise ApiError(0, f"{digest} arrived incomplete or damaged. Download it again.")

    def download_to(self, digest: str, path: str | os.PathLike[str]) -> None:
        """Stream an artifact into a file, which appears only when it is whole."""
        with whole_file(path) as file:
            file.writelines(self.download_blocks(digest))

    # Flows

    def flows(self) -> list[Json]:
        return self._array("GET", "flows")

    def get_flow(self, name: str) -> Json:
        return self._object("GET", "flows", name)

    def put_flow(self, document: Json) -> Json:
        if "name" not in document:
            raise ApiError(422, "The flow document has no `name`. Give it one.")
        return self._object("PUT", "flows", document["name"], body=document)

    def publish(self, name: str, version: int | None = None) -> Json:
        return self._object("POST", "flows", name, "publish", body={"version": version})

    def delete_flow(self, name: str) -> None:
        self._object("DELETE", "flows", name)

    def get_source(self, flow: str, node: str) -> str:
        return str(self._object("GET", "flows", flow, "nodes", node, "source")["code"])

    def put_source(self, flow: str, node: str, code: str) -> Json:
        return self._object("PUT", "flows", flow, "nodes", node, "source", body={"code": code})

    def sync_flow(self, document: Json, **options: bool) -> Json:
        body = {"document": document, **options}
        return self._object("POST", "flows", document["name"], "sync", body=body)

    def put_code(self, contents: Mapping[str, bytes]) -> None:
        """Upload those source files, given by digest, that the engine lacks."""
        from binascii import b2a_base64

        batches: list[list[str]] = []
        room = 0
        missing = self._object("POST", "code", "missing", body={"digests": list(contents)})
        for content in map(contents.__getitem__, missing["digests"]):
            if len(content) >= room:
                batches.append([])
                room = UPLOAD_BATCH
            batches[-1].append(b2a_base64(content, newline=False).decode())
            room -= len(content)
        for batch in batches:
            self._object("POST", "code", body={"contents": batch})

    # Secrets

    def secrets(self) -> list[str]:
        return self._array("GET", "secrets")

    def put_secret(self, name: str, value: str) -> None:
        self._object("PUT", "secrets", name, body={"value": value})

    def delete_secret(self, name: str) -> None:
        self._object("DELETE", "secrets", name)

    # Tokens

    def tokens(self) -> list[Json]:
        return self._array("GET", "tokens")

    def create_token(self, name: str, role: str = "member") -> Json:
        return self._object("POST", "tokens", body={"name": name, "role": role})

    def revoke_token(self, name: str) -> None:
        self._object("DELETE", "tokens", name)

    def sign_in_link(self, name: str | None = None) -> str:
        """A link that signs a browser in for a while: as the named token, or as this client."""
        return self.url + str(self._object("POST", "sign-in-links", body={"name": name})["path"])


class RunHandle:
    """A run as it was last read. `refresh` and `wait` read it again."""

    def __init__(self, client: Client, row: Json) -> None:
        self._client, self.row = client, row
        self.id: str = row["id"]

    def __repr__(self) -> str:
        return f"<run {self.id} of {self.row['flow']}: {self.status}>"

    def __getitem__(self, key: str) -> Any:
        return (self.row if key in self.row else self.refresh().row)[key]

    @property
    def status(self) -> str:
        return str(self.row["status"])

    @property
    def done(self) -> bool:
        return self.status not in PENDING

    @property
    def result(self) -> Json:
        return dict(self["result"])

    @property
    def artifacts(self) -> list[Json]:
        return list(self["artifacts"])

    @property
    def failures(self) -> list[Json]:
        """The records of the nodes that failed."""
        return [node for node in self["nodes"] if node["status"] == "error"]

    def refresh(self) -> RunHandle:
        self.row = self._client.run(self.id)
        return self

    def wait(self, timeout: float = 0.0) -> RunHandle:
        """Block until the run ends. A `timeout` other than 0 raises TimeoutError when it is up."""
        deadline = time.monotonic() + (timeout or float("inf"))
        while True:
            left = max(0.0, deadline - time.monotonic())
            self.row = self._client.run(self.id, wait=min(left, LONG_POLL))
            if self.done:
                return self
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Run {self.id} is still {self.status} after {timeout:g} s.")

    def cancel(self) -> RunHandle:
        self._client.cancel(self.id)
        return self.refresh()

    def metrics(self, name: str = "") -> list[Json]:
        return self._client.metrics(self.id, name)

    def artifact(self, name: str) -> Json:
        """An artifact's entry, by its full name, its bare name or its file name."""
        artifacts = self.artifacts if self.done else self.refresh().artifacts
        names = (name, f"{self.row['flow']}.{name}")
        found = [a for a in artifacts if a["name"] in names]
        found = found or [a for a in artifacts if a["filename"] == name]
        if len({artifact["digest"] for artifact in found}) != 1:
            known = ", ".join(artifact["name"] for artifact in found or artifacts) or "none"
            problem = "several artifacts called" if found else "no artifact"
            raise ApiError(404, f"Run {self.id} has {problem} '{name}'. It has: {known}.")
        return found[0]

    def download(self, name: str) -> bytes:
        return self._client.download(self.artifact(name)["digest"])
