"""Artifacts: stored by content, streamed, and safe from what nodes do to their copies."""

import hashlib
import http.client
import socket
import sys
import tarfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import PATIENCE, eventually, node, printed

READER = """
    import fluksio, pathlib
    def process(data):
        path = pathlib.Path(fluksio.load_artifact(data))
        seen = [path.name, path.read_text()]
        path.write_text("scribbled")
        path.chmod(0)
        path.unlink()
        return {"seen": seen}
"""


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def stored(engine):
    return {path for path in (engine.home / "artifacts").rglob("*") if path.is_file()}


def leftovers(engine):
    return [path for path in (engine.home / "processes").rglob("*") if path.is_file()]


@pytest.fixture(scope="module")
def reader(engine):
    return engine.single(READER, ["seen:list"], {"data:artifact": None})


@pytest.fixture(scope="module")
def writer(engine):
    source = """
        import fluksio
        def process(text):
            return {"data": fluksio.save_artifact(text.encode(), "notes.txt", "text/plain")}
    """
    return engine.single(source, ["data:artifact"], {"text:str": "hello"})


@pytest.mark.embedded
def test_a_run_lists_its_artifact_and_equal_bytes_are_stored_once(engine, writer):
    before = stored(engine)
    run, _ = (engine.execute(writer, text="once") for _ in range(2))
    shared = {"digest": digest_of(b"once"), "size": 4, "media_type": "text/plain"}
    assert run.result == {"data": shared | {"name": "notes.txt"}}
    names = {"name": f"{writer}.data", "node": f"{writer}.work", "filename": "notes.txt"}
    assert run.artifacts == [shared | names]
    assert engine.client.upload(b"once", "other.bin")["digest"] == shared["digest"]
    assert [path.read_bytes() for path in stored(engine) - before] == [b"once"]


def test_a_parameter_is_a_reference_a_digest_or_a_runs_output(engine, writer, reader):
    made = engine.execute(writer)
    for data in (made.result["data"], f"@run:{made.id}.data", f"@run:{made.id[:9]}.{writer}.data"):
        assert engine.result(reader, data=data)["seen"] == ["notes.txt", "hello"]
    assert engine.result(reader, data=digest_of(b"hello"))["seen"][1] == "hello"
    assert (made.download("data"), leftovers(engine)) == (b"hello", [])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (digest_of(b"never stored"), "The store has no artifact"),
        ("@run:zzz.data", "There is no run 'zzz'"),
        ("@run:\udc80\0.data", "There is no run"),
        ("notes.txt", "takes an artifact"),
    ],
    ids=["digest", "run", "no text", "path"],
)
def test_a_parameter_that_names_nothing_is_refused(engine, reader, data, message):
    reply = engine.http("POST", f"/runs/flows/{reader}", {"params": {"data": data}})
    assert reply.status == 422
    assert message in reply.json["detail"]


def test_an_invented_reference_fails_the_node(engine):
    source = f"def process(): return {{'data': {{'digest': '{digest_of(b'no')}', 'size': 2}}}}"
    assert (
        "not in the store"
        in engine.execute(engine.single(source, ["data:artifact"]))["status_reason"]
    )


def test_a_saved_file_may_be_changed_afterwards(engine, tmp_path):
    source = """
        import fluksio, pathlib
        def process(path):
            pathlib.Path(path).write_text("first")
            saved = fluksio.save_artifact(path)
            pathlib.Path(path).write_text("second")
            return {"data": saved, "empty": fluksio.save_artifact(b"")}
    """
    inputs = {"path:str": str(tmp_path / "model.txt")}
    run = engine.execute(engine.single(source, ["data:artifact", "empty:artifact"], inputs))
    assert (run.download("model.txt"), run.download("empty")) == (b"first", b"")


def test_a_folder_is_an_artifact_whose_digest_follows_its_content(engine, name):
    saving = """
        import fluksio, pathlib, tempfile
        def process():
            with tempfile.TemporaryDirectory() as folder:
                for name in ("deep", "empty"):
                    pathlib.Path(folder, name).mkdir()
                pathlib.Path(folder, "deep", "é.txt").write_text("inside")
                return {"model": fluksio.save_artifact(folder, "model")}
    """
    loading = """
        import fluksio, pathlib
        def process(model):
            folder = pathlib.Path(fluksio.load_artifact(model))
            names = sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))
            return {"seen": [*names, (folder / "deep" / "é.txt").read_text()]}
    """
    nodes = [node("save", saving, [], ["model:artifact"])]
    nodes.append(node("load", loading, ["model:artifact"], ["seen:list"]))
    first = engine.result(engine.publish(name, nodes))
    assert first["seen"] == ["deep", "deep/é.txt", "empty", "inside"]
    assert engine.result(name) == first


@pytest.mark.parametrize(
    ("member", "kind"), [("../outside", tarfile.REGTYPE), ("link", tarfile.SYMTYPE)]
)
def test_an_uploaded_folder_unpacks_nothing_but_files_inside_itself(engine, member, kind):
    entry = tarfile.TarInfo(member)
    entry.type = kind
    path = "/artifacts?media_type=application/vnd.fluksio.folder%2Btar"
    folder = engine.http("PUT", path, entry.tobuf() + bytes(1024)).json
    source = "import fluksio\ndef process(data): return {'at': fluksio.load_artifact(data)}"
    run = engine.execute(engine.single(source, ["at:str"], {"data:artifact": folder}))
    assert f"holds '{member}', which is no file inside it" in run["status_reason"]


def test_a_download_has_an_etag_and_ranges(engine):
    digest = engine.http("PUT", "/artifacts?name=a.html&media_type=text/html", b"0123456789").json[
        "digest"
    ]

    def get(**headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return engine.http("GET", f"/artifacts/{digest}", headers=headers)

    whole, part = get(), get(Range="bytes=2-4")
    assert (whole.body, whole.headers["ETag"]) == (b"0123456789", f'"{digest}"')
    assert whole.headers["Content-Type"] == "application/octet-stream"
    assert (part.status, part.body, part.headers["Content-Range"]) == (206, b"234", "bytes 2-4/10")
    assert get(Range="bytes=-3").body == b"789"
    beyond = get(Range="bytes=10-")
    assert (beyond.status, beyond.headers["Content-Range"]) == (416, "bytes */10")
    assert get(If_None_Match=whole.headers["ETag"]).status == 304
    assert engine.http("GET", f"/artifacts/{digest_of(b'absent')}").status == 404


def test_a_chunked_upload_is_stored_whole(engine):
    parts = [bytes([index]) * 700_001 for index in range(9)]
    connection = http.client.HTTPConnection(urlsplit(engine.url).netloc, timeout=PATIENCE)
    connection.request(
        "PUT", "/api/v1/artifacts", iter(parts), {"Authorization": f"Bearer {engine.token}"}
    )
    assert connection.getresponse().status == 200
    connection.close()
    assert engine.client.download(digest_of(b"".join(parts))) == b"".join(parts)


@pytest.mark.parametrize("target", ["/artifacts", "/secrets/cut"])
@pytest.mark.parametrize(
    "rest",
    [
        "Content-Length: 1000\r\n\r\nhalf",
        "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
        "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\nnonsense\r\n",
    ],
    ids=["sized", "chunked", "garbled"],
)
def test_a_cut_upload_is_refused_and_stores_nothing(engine, target, rest):
    before, address = stored(engine), urlsplit(engine.url)
    head = f"PUT /api/v1{target} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {engine.token}\r\n"
    with socket.create_connection((address.hostname, address.port), PATIENCE) as connection:
        connection.sendall((head + rest).encode())
        connection.shutdown(socket.SHUT_WR)
        reply = http.client.HTTPResponse(connection)
        reply.begin()
        assert (reply.status, b"Send it again" in reply.read()) == (400, True)
    assert (stored(engine), leftovers(engine)) == (before, [])


def test_a_store_that_cannot_be_written_is_a_clear_error(serve, tmp_path):
    (tmp_path / "file").touch()
    engine = serve("--artifacts", str(tmp_path / "file" / "store"))
    reply = engine.http("PUT", "/artifacts", b"x")
    assert (reply.status, "could not be written" in reply.json["detail"]) == (503, True)
    run = engine.execute(
        engine.single("import fluksio\ndef process(): fluksio.save_artifact(b'x')")
    )
    assert "could not be written" in run["status_reason"]
    assert engine.http("GET", f"/artifacts/{digest_of(b'x')}").status == 503


@pytest.mark.embedded
def test_any_fsspec_url_is_a_store(serve):
    engine = serve("--artifacts", "memory://artifacts")
    data = engine.client.upload(b"hello", "notes.txt")
    flow = engine.single(READER, ["seen:list"], {"data:artifact": data})
    assert engine.result(flow) == {"seen": ["notes.txt", "hello"]}
    assert (engine.client.download(data["digest"]), stored(engine)) == (b"hello", set())


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_a_large_file_adds_little_memory_to_any_process(serve, tmp_path):
    source = """
        import os, time, fluksio
        def process(path):
            print(os.getpid(), "ready")
            while not os.path.exists(path):
                time.sleep(0.01)
            print(os.path.getsize(fluksio.load_artifact(fluksio.save_artifact(path))), "loaded")
            time.sleep(600)
    """
    engine, path, size = serve(), tmp_path / "large", 400 << 20
    small = {"data:artifact": engine.client.upload(b"x")}  # has the store's client loaded
    engine.result(engine.single(READER, ["seen:list"], small))
    run = engine.start(engine.single(source, inputs={"path:str": str(path)}))
    pids = [
        engine.process.pid,
        engine.executing.process.pid,
        int(printed(run, "ready").split()[0]),
        "self",
    ]
    Path("/proc/self/clear_refs").write_text("5")  # forget the peaks of earlier tests
    before = list(map(peak_megabytes, pids))
    with open(tmp_path / "sparse", "wb") as file:
        file.truncate(size)
    (tmp_path / "sparse").rename(path)
    printed(run, f"{size} loaded")
    digest = engine.client.upload(path)["digest"]
    assert sum(map(len, engine.client.download_blocks(digest))) == size
    added = [peak_megabytes(pid) - peak for pid, peak in zip(pids, before, strict=True)]
    assert max(added) < 100, added
    run.cancel()
    eventually(lambda: not leftovers(engine))
    for blob in stored(engine):
        blob.unlink()


def test_an_entry_of_a_runs_list_keeps_its_file_name_as_a_parameter(engine):
    make = "import fluksio\ndef process(): return {'m': fluksio.save_artifact(b'w', 'm.txt')}"
    entry = engine.run(engine.single(make, ["m:artifact"])).artifact("m")
    read = engine.single("def process(m): return {'n': m['name']}", ["n:str"], {"m:artifact": None})
    assert engine.result(read, m=entry) == {"n": "m.txt"}
