"""Executes node code in processes forked ahead from a warm template.

One file on the standard library alone, because it is copied to machines that have nothing
else. Three parties meet here: a host holds `Template` and `Runner` handles, the template process
forks and reaps, and a runner process answers the calls of one run. Whatever else a runner does
comes as extensions, modules whose source the host sends. docs/architecture.md has the protocol.

A fork pays for each page of memory that it touches, so what every runner does keeps to C-level
calls (`_signal`, `_thread`, plain descriptors), and nothing here imports `threading` or `random`.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import ctypes
import fcntl
import gc
import hashlib
import importlib.machinery
import json
import mmap
import os
import select
import signal
import socket
import struct
import sys
import time
import traceback
import types
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO, NoReturn

Frame = dict[str, Any]

PROTOCOL = 1
MAX_MESSAGE = 32 << 20  # until the host names its own
MAX_WIRE = 80 << 20  # a frame from a worker
BLOCK = 2 << 20
WRITE = 1 << 18  # on a virtual machine, larger writes can take ten times as long
WINDOW = 4 << 20
SLOW_MEMORY = 800e6  # bytes a second into the page cache; a few times that is usual
FOLDER = "application/vnd.fluksio.folder+tar"
# An emission on the tape: 4 * port index + kind, the time, and the number or a JSON text's length.
EMISSION = struct.Struct("<qdd")
FLOAT, INT, JSON = range(3)
TAPE_SIZE = 4 << 20
TAPE_HEADER = 24
PID_AT = 16
EXIT_CHILDLESS = 86
STDLIB = os.path.dirname(os.__file__) + "/"


class NodeError(Exception):
    """A node broke its contract; the message says how."""


class NeedsFreshProcess(BaseException):
    """Raised by an extension, before the node's function starts, to have it called elsewhere."""


class StaleTemplate(NeedsFreshProcess):
    """The same, when a file that the template loaded has changed since."""


# Frames and values


_decode = json.JSONDecoder().raw_decode


def encode(frame: Frame) -> bytes:
    body = _encode_value(frame).encode()
    return len(body).to_bytes(4, "big") + body


def decode(message: Any) -> Frame:
    """A frame from a worker's socket. The bytes that follow it are its `data`."""
    end = 4 + int.from_bytes(message[:4], "big")
    return {**json.loads(message[4:end]), "data": bytes(message[end:])}


def write_frame(fd: int, frame: Frame) -> None:
    data = memoryview(encode(frame))
    while data:
        data = data[os.write(fd, data) :]


def read_exactly(fd: int, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        part = os.read(fd, size - len(data))
        if not part:
            raise EOFError
        data += part
    return data


def read_frame(fd: int) -> Frame:
    frame: Frame = _decode(read_exactly(fd, int.from_bytes(read_exactly(fd, 4), "big")).decode())[0]
    return frame


def plain(value: Any) -> Any:
    """The Python value of a numpy or torch one; a `default` for `json.dumps`."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not (hasattr(value, "tolist") and hasattr(value, "shape")):
        raise TypeError(f"a {type(value).__name__} is not JSON")
    if getattr(getattr(value, "dtype", None), "kind", "") in ("M", "m"):  # `tolist` may give ints
        raise TypeError(f"a {value.dtype} is not JSON")
    size = 1
    for length in value.shape:
        size *= length
    if size > MAX_MESSAGE // 32:
        raise TypeError(f"an array of {size} elements is too large for a message")
    result = value.item() if size == 1 and hasattr(value, "numel") else value.tolist()
    return float(result) if type(result) is type(value) else result  # longdouble stays itself


_encode_value = json.JSONEncoder(default=plain).encode


def plain_keys(value: Any) -> Any:
    """The same with numpy's keys as Python's, since `json` asks no `default` about keys."""
    if isinstance(value, dict):
        return {plain(k) if hasattr(k, "shape") else k: plain_keys(v) for k, v in value.items()}
    return list(map(plain_keys, value)) if isinstance(value, (list, tuple)) else value


def port_json(port: str, value: Any) -> str:
    try:
        try:
            text = _encode_value(value)
        except TypeError:
            text = _encode_value(plain_keys(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise NodeError(
            f"The value on port '{port}' cannot leave the node: {error}. Either keep the stages "
            "that share a live object in one node, or cross at a checkpoint: save it with "
            "fluksio.save_artifact and rebuild it on the other side."
        ) from None
    if len(text) > MAX_MESSAGE:
        raise NodeError(
            f"The value on port '{port}' is over the {MAX_MESSAGE >> 20} MiB limit of a message "
            "(FLUKSIO_MAX_MESSAGE_MIB). Save it with fluksio.save_artifact."
        )
    return text


def is_library(path: str) -> bool:
    """Whether a file belongs to Python or an installed package. All else is project code."""
    return "/site-packages/" in path or "/dist-packages/" in path or path.startswith(STDLIB)


# Artifact files


class Writer:
    """Writes a file in steps. One that is `final` will be synced and kept on this very disk.

    Where memory is scarce or comes from a hypervisor page by page, filling the page cache takes
    longer than the disk does. A final file then goes there through a few pages that are reused.
    """

    def __init__(self, file: BinaryIO, final: bool) -> None:
        self.file, self.final = file, final
        self.size, self.seconds, self.recycled_from = 0, 0.0, 0

    def write(self, block: memoryview) -> None:
        for start in range(0, len(block), WRITE):
            began, window = time.perf_counter(), self.size // WINDOW
            self.size += self.file.write(block[start : start + WRITE])
            self.seconds += time.perf_counter() - began
            if self.final and LINUX and self.size // WINDOW > max(window, 3):
                self.recycle()
        if self.final and len(block) > 8 * BLOCK:  # while the block is still being hashed
            os.fsync(self.file.fileno())

    def recycle(self) -> None:
        if self.size < self.seconds * SLOW_MEMORY:
            self.recycled_from = self.recycled_from or self.size
        if self.recycled_from:
            os.posix_fadvise(self.file.fileno(), self.recycled_from, 0, os.POSIX_FADV_DONTNEED)


def spool(blocks: Iterable[Any], path: str, *, final: bool = False) -> tuple[str, int]:
    """Write a new file and return its digest and size. Large blocks are hashed meanwhile."""
    sha, hashing = hashlib.sha256(), None
    try:
        with open(path, "xb") as file:
            writer = Writer(file, final)
            for block in blocks:
                if hashing:
                    hashing.join()
                if len(block) < BLOCK // 4:
                    sha.update(block)
                else:
                    from threading import Thread

                    hashing = Thread(target=sha.update, args=(block,))
                    hashing.start()
                writer.write(memoryview(block))
        if hashing:
            hashing.join()
    except BaseException:
        with suppress(OSError):
            os.unlink(path)
        raise
    return "sha256:" + sha.hexdigest(), writer.size


def write_once(path: str, content: bytes) -> None:
    """Put a file in place whole, unless it is there as it should be."""
    with suppress(FileNotFoundError), open(path, "rb") as existing:
        if existing.read() == content:
            return
    staged = scratch_path(os.path.dirname(path))
    spool([content], staged)
    os.replace(staged, path)


def file_blocks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from iter(lambda: file.read(BLOCK), b"")


def folder_blocks(folder: str) -> Iterator[bytes]:
    """A tar stream without times or owners, so that equal folders have equal digests."""
    import tarfile

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders.sort()
        for name in [*folders, *sorted(files)]:
            path = os.path.join(parent, name)
            entry = tarfile.TarInfo(os.path.relpath(path, folder))
            entry.mode = 0o755 if os.access(path, os.X_OK) else 0o644
            if os.path.isdir(path):
                entry.type = tarfile.DIRTYPE
                yield entry.tobuf()
                continue
            entry.size, written = os.path.getsize(path), 0
            yield entry.tobuf()
            for block in file_blocks(path):
                written += len(block)
                yield block
            if written != entry.size:
                raise NodeError(f"{path} changed while its folder was being saved.")
            yield bytes(-written % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def scratch_path(scratch: str) -> str:
    os.makedirs(scratch, exist_ok=True)
    return os.path.join(scratch, os.urandom(8).hex())


def stage_artifact(source: Any, name: str, media_type: str, scratch: str) -> tuple[str, Frame]:
    """Copy bytes, a file or a folder into `scratch`; return the copy's path and its reference."""
    blocks: Iterable[Any]
    if isinstance(source, (bytes, bytearray, memoryview)):
        blocks = [memoryview(source).cast("B")] if len(source) else []
    elif isinstance(source, (str, os.PathLike)):
        source = os.path.abspath(os.fspath(source))
        name = name or os.path.basename(source)
        if os.path.isdir(source):
            blocks, media_type = folder_blocks(source), FOLDER
        else:
            blocks = file_blocks(source)
    else:
        raise TypeError(
            f"save_artifact takes bytes or a path, not a {type(source).__name__}. "
            "Serialize the object first."
        )
    path = scratch_path(scratch)
    final = Call.current is not None and "beside_store" in Call.current.frame
    digest, size = spool(blocks, path, final=final)
    if isinstance(source, str):
        notify("file_staged", source)
    return path, {"digest": digest, "size": size, "media_type": str(media_type), "name": str(name)}


def open_artifact(reference: Any, scratch: str, fetch: Callable[[str, str], Any]) -> str:
    """Have `fetch(digest, path)` make a private copy; return its path, unpacked if a folder."""
    if isinstance(reference, str):
        reference = {"digest": reference}
    if not isinstance(reference, dict) or "digest" not in reference:
        given = type(reference).__name__
        raise TypeError(f"load_artifact takes what save_artifact returned, not a {given}.")
    folder = scratch_path(scratch)
    os.mkdir(folder)
    # Readers choose a format by extension, so the copy keeps its name.
    name = os.path.basename(reference.get("name") or "")[-200:]
    path = os.path.join(folder, name if name.strip(".") else "artifact")
    if reference.get("media_type") != FOLDER:
        fetch(reference["digest"], path)
        return path
    fetch(reference["digest"], folder + ".tar")
    unpack(folder + ".tar", os.path.abspath(path))
    os.unlink(folder + ".tar")
    return path


def unpack(tar: str, folder: str) -> None:
    """Not `extractall`, which has no safety filter before Python 3.11.4, as on Debian 12."""
    import tarfile

    os.mkdir(folder)
    with tarfile.open(tar) as archive:
        for entry in archive:
            target = os.path.normpath(os.path.join(folder, entry.name))
            if not (entry.isfile() or entry.isdir()) or not f"{target}/".startswith(f"{folder}/"):
                raise NodeError(f"The artifact holds {entry.name!r}, which is no file inside it.")
            os.makedirs(target if entry.isdir() else os.path.dirname(target), exist_ok=True)
            if entry.isfile():
                archive.makefile(entry, target)
                os.chmod(target, 0o644 | entry.mode & 0o111)


# Inside a runner process


class Tape:
    """A pipe in shared memory: writing needs no system call, and what is written survives a kill.

    The header counts the bytes written and the bytes read, and has the runner's process id; the
    rest is a ring. It is mapped at the first write, which most short nodes never make.
    """

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.mapped = False
        self.lock = _thread.RLock()  # reentrant, since signal handlers emit too
        self.room = 0
        self.shared = False

    def _map(self) -> None:
        self.memory = mmap.mmap(self.fd, TAPE_HEADER + TAPE_SIZE)
        self.counts = memoryview(self.memory)[:PID_AT].cast("Q")
        self.mapped = True

    def write(self, data: bytes) -> None:
        size = len(data)
        with self.lock:
            if size <= self.room:
                self.room -= size
                self.memory.write(data)
                self.counts[0] += size
            else:
                self._write_waiting(memoryview(data))

    def _write_waiting(self, data: memoryview) -> None:
        with self.exclusive():
            if not self.mapped:
                os.ftruncate(self.fd, TAPE_HEADER + TAPE_SIZE)
                self._map()
            while data:
                written, read = self.counts
                offset = written % TAPE_SIZE
                room = min(TAPE_SIZE - offset, TAPE_SIZE - (written - read))
                if not room:
                    time.sleep(0.001)
                    continue
                self.memory.seek(TAPE_HEADER + offset)
                size = self.memory.write(data[:room])
                self.counts[0] += size
                self.room = 0 if self.shared else room - size
                data = data[size:]

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Shut out the other threads, and the processes that the node forked."""
        with self.lock:
            fcntl.lockf(self.fd, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.lockf(self.fd, fcntl.LOCK_UN)

    def before_fork(self) -> None:
        with self.lock:
            self.shared, self.room = True, 0

    def in_forked_child(self) -> None:
        self.lock = _thread.RLock()

    def read(self) -> bytes:
        if not self.mapped:
            if os.fstat(self.fd).st_size <= TAPE_HEADER:
                return b""
            self._map()
        written, read = self.counts
        start = TAPE_HEADER + read % TAPE_SIZE
        data = self.memory[start : start + written - read]
        data += self.memory[TAPE_HEADER : TAPE_HEADER + written - read - len(data)]
        self.counts[1] = written
        return data

    def close(self) -> None:
        if self.mapped:
            self.counts.release()
            self.memory.close()
        os.close(self.fd)


class Call:
    """One execution of a node's function."""

    current: Call | None = None

    def __init__(self, frame: Frame, host: int, tape: Tape) -> None:
        self.frame, self.host, self.tape = frame, host, tape
        self.tags = {port: 4 * index for index, port in enumerate(frame["ports"])}

    def run(self) -> Frame:
        reply: Frame = {"op": "done"}
        Call.current = self
        try:
            notify("before_load", self.frame)
            try:
                function = next(f for f in notify("load", self.frame) if f is not None)
            except BaseException:
                notify("load_failed", self.frame)
                raise
            notify("before_call", self.frame)
            if self.frame["timed"]:
                write_frame(self.host, {"op": "loaded"})
            result = function(**self.frame["arguments"])
            yields = isinstance(result, (types.GeneratorType, types.AsyncGeneratorType))
            returned = self.exhaust(result)
            nothing = returned is None and (yields or not self.frame["bare"])
            values = {} if nothing else self.by_port(returned)
            reply["outputs"] = {port: port_json(port, value) for port, value in values.items()}
        except NeedsFreshProcess as reason:
            reply.update(op="again", stale=isinstance(reason, StaleTemplate))
        except BaseException as error:
            reply["error"], reply["summary"] = describe(error)
        reports = reply["reports"] = dict(zip(listeners("report"), notify("report", self.frame)))
        # A thread or a child that is left behind would emit and print into the next node.
        spent = [report.get("spent") for report in reports.values() if type(report) is dict]
        reply["spent"] = any(spent) or _thread._count() > 0 or (self.tape.shared and has_children())
        Call.current = None
        return reply

    def exhaust(self, result: Any) -> Any:
        """Drive a generator or a coroutine to its end, and return what it returned."""
        if isinstance(result, types.GeneratorType):
            step, publish = result.__next__, self.publish
            while True:
                try:
                    item = step()
                except StopIteration as end:
                    return end.value
                publish(item if type(item) is dict and not self.frame["bare"] else self.keyed(item))
        if isinstance(result, (types.CoroutineType, types.AsyncGeneratorType)):
            import asyncio

            return asyncio.run(self.exhaust_async(result))
        return result

    async def exhaust_async(self, result: Any) -> Any:
        if isinstance(result, types.CoroutineType):
            return await result
        async for item in result:
            self.publish(self.keyed(item))
        return None

    def keyed(self, value: Any) -> Frame:
        """A yielded or returned value as a dict by port."""
        if self.frame["bare"]:
            (port,) = self.tags
            named = isinstance(value, dict) and value.keys() == {port}
            return value if named and self.frame["bare"] == "scalar" else {port: value}
        if not isinstance(value, dict):
            raise NodeError(
                f"The node gave a {type(value).__name__}, but a node with a list of outputs "
                f"gives a dict by port. Its ports are: {', '.join(self.tags) or 'none'}."
            )
        return value

    def by_port(self, returned: Any) -> Frame:
        values = self.keyed(returned)
        for port in values.keys() - self.tags.keys():
            raise self.undeclared(port)
        return values

    def undeclared(self, port: Any) -> NodeError:
        return NodeError(
            f"The node gave a value for {port!r}, which is not one of its ports "
            f"({', '.join(self.tags) or 'none'}). Add it to `provides`, or leave it out."
        )

    def publish(self, values: Frame) -> None:
        packed, now = b"", time.time()  # one time, by which the values are known to go together
        for port, value in values.items():
            tag = self.tags.get(port)
            if tag is None:
                raise self.undeclared(port)
            if type(value) is not float and getattr(value, "ndim", None) == 0:
                value = plain(value)
            if type(value) is float:
                packed += EMISSION.pack(tag, now, value)
            elif type(value) is int and abs(value) < 1 << 53:
                packed += EMISSION.pack(tag + INT, now, value)
            else:
                text = port_json(port, value).encode()
                packed += EMISSION.pack(tag + JSON, now, len(text)) + text
        if packed:  # in one piece, so that no checkpoint falls between the ports of one yield
            self.tape.write(packed)

    def tell(self, **news: Any) -> None:
        with self.tape.exclusive():
            write_frame(self.host, news)

    def ask(self, **request: Any) -> None:
        # A handler that saves a checkpoint must not cut into a request that is under way.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        try:
            with self.tape.exclusive():
                write_frame(self.host, request)
                reply = read_frame(self.host)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if "error" in reply:
            raise NodeError(reply["error"])


def describe(error: BaseException) -> tuple[str, str]:
    """An exception as a traceback of the user's frames, and as one line."""
    report = traceback.TracebackException.from_exception(error)
    ours = ("<frozen importlib", "<fluksio ", __file__)
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(ours)]
        pending += [other for other in (part.__cause__, part.__context__) if other is not None]
        pending += getattr(part, "exceptions", None) or []
    if isinstance(error, NodeError):
        return "".join(report.stack.format()) + str(error), str(error)
    lines = "".join(report.format_exception_only()).splitlines()
    summary = next((line for line in lines if not line.startswith(" ")), "")
    if summary.endswith(": "):  # the message opens with a blank line, as scikit-learn's do
        summary += next((x.strip() for x in lines[lines.index(summary) + 1 :] if x.strip()), "")
    return "".join(report.format()), summary


def emit(**values: Any) -> None:
    call = Call.current
    if call is not None:
        call.publish(values)


def current_call(name: str) -> Call:
    if Call.current is None:
        raise NodeError(f"{name} was called after its node had finished.")
    return Call.current


def save_artifact(
    bytes_or_path: Any, name: str = "", media_type: str = "application/octet-stream"
) -> Frame:
    call = current_call("save_artifact")
    path, reference = stage_artifact(bytes_or_path, name, media_type, call.frame["scratch"])
    call.ask(op="save", path=path, reference=reference)
    return reference


def load_artifact(reference: Any) -> str:
    call = current_call("load_artifact")
    return open_artifact(
        reference,
        call.frame["scratch"],
        lambda digest, path: call.ask(op="load", digest=digest, path=path),
    )


def save_checkpoint(bytes_or_path: Any, steps: Any = None) -> NoReturn:
    """An extension replaces this and `load_checkpoint`."""
    raise NodeError("This engine keeps no checkpoints. Enable its plugin `checkpoints`.")


def load_checkpoint() -> None:
    return None


class Declaration:
    """`Flow` and `Port` where declaring has no effect, because the engine holds the flow."""

    def __init__(self, name: str, dtype: str | None = None, **details: Any) -> None:
        vars(self).update(details, name=name, dtype=dtype)

    def submit(self, **params: Any) -> NoReturn:
        raise NodeError(
            'Flow.submit() ran inside a node. Put it under `if __name__ == "__main__":`.'
        )


def package(name: str) -> types.ModuleType:
    """A package that is ours in this process. Installed submodules stay importable from it."""
    if name not in sys.modules:
        parent = package(name.rpartition(".")[0]).__path__ if "." in name else None
        installed = importlib.machinery.PathFinder.find_spec(name, parent)
        module = register(name)
        module.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
        module.__path__ = list((installed and installed.submodule_search_locations) or [])
    return sys.modules[name]


def register(name: str) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(package(parent), child, module)
    return module


def no_client(*arguments: Any, **options: Any) -> NoReturn:
    raise NodeError("This machine has no Fluksio client. Create yours outside the node's module.")


def introduce() -> None:
    """Make `import fluksio` give this process's own module, whatever is installed."""
    sys.modules["fluksio_runner"] = vars(register("fluksio_core.runtime"))["runner"] = THIS
    reporter = package("fluksio")
    if not reporter.__path__:  # so that a module can import a Client beside its nodes
        names = {"Client": no_client, "RunHandle": object, "ApiError": NodeError}
        vars(register("fluksio.sdk.client")).update(names)
    vars(reporter).update(
        emit=emit,
        save_artifact=save_artifact,
        load_artifact=load_artifact,
        save_checkpoint=save_checkpoint,
        load_checkpoint=load_checkpoint,
        node=lambda function=None, **declared: function or (lambda function: function),
        use=lambda function, id="", wire=None, **settings: partial(function, **settings),
        builtin=lambda *arguments, **settings: None,
        Flow=Declaration,
        Port=Declaration,
    )
    for shared in (emit, save_artifact, load_artifact):
        shared.__module__ = "fluksio"  # so that pickles refer to them by name


def serve_run(host: int, tape_fd: int) -> NoReturn:
    """Answer calls until the host says that the run is over."""
    tape, pid = Tape(tape_fd), os.getpid()
    os.register_at_fork(before=tape.before_fork, after_in_child=tape.in_forked_child)
    notify("started")
    at_start = loose_ends()
    notify("waiting", host)
    try:
        while (frame := read_frame(host))["op"] != "exit":
            if frame["op"] == "ask":
                write_frame(host, answer(frame))
                continue
            reply = Call(frame, host, tape).run()
            flush_streams()
            if os.getpid() != pid:  # the node forked, and its child came back here
                os._exit(int("error" in reply))
            reply["taped"] = tape.mapped or tape.shared
            reply["tidy"] = loose_ends() == at_start
            write_frame(host, reply)
        # What an interpreter does as it exits, without the cost of tearing it down.
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        atexit._run_exitfuncs()
        notify("exiting")
        flush_streams()
    except (EOFError, ConnectionError):
        pass
    os._exit(0 if has_children() else EXIT_CHILDLESS)


def answer(question: Frame) -> Frame:
    """Call a function of an extension for the host."""
    try:
        function = getattr(EXTENSIONS[question["extension"]], question["function"])
        return {"op": "answer", "value": function(*question["arguments"])}
    except Exception:
        return {"op": "answer", "error": traceback.format_exc()}


def has_children() -> bool:
    if sys.platform != "linux":
        return True
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def loose_ends() -> object:
    """All that exiting would act on. While it is unchanged, the host need not wait for the exit."""
    finalizers = weakref.finalize._registry  # type: ignore[attr-defined]
    handlers = atexit._ncallbacks() + len(finalizers)
    return not LINUX and object(), has_children(), _thread._count(), handlers, FILES.poll(0)


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__):
        try:
            stream.flush()  # type: ignore[union-attr]
        except Exception:  # the node closed or replaced it
            continue
    LIBC.fflush(None)


# Extensions

EXTENSIONS: dict[str, types.ModuleType] = {}
SOURCES: dict[str, str] = {}
LISTENERS: dict[str, dict[str, Callable[..., Any]]] = {}


def listeners(event: str) -> dict[str, Callable[..., Any]]:
    if event not in LISTENERS:
        found = {name: vars(module).get(event) for name, module in EXTENSIONS.items()}
        LISTENERS[event] = {name: function for name, function in found.items() if function}
    return LISTENERS[event]


def notify(event: str, *arguments: Any) -> list[Any]:
    return [function(*arguments) for function in listeners(event).values()]


def prepare(frame: Frame) -> bool:
    """Take on extensions and libraries; return whether this process is still safe to fork."""
    global MAX_MESSAGE
    MAX_MESSAGE = frame.get("max_message", MAX_MESSAGE)
    for name, source in frame.get("extensions", {}).items():
        SOURCES[name] = source
        module = EXTENSIONS[name.rpartition(".")[2]] = register(name)
        exec(compile(source, f"<fluksio {name}>", "exec"), vars(module))
        LISTENERS.clear()
    notify("before_preload", frame)
    forkable = False not in notify("preload", frame)
    # A library's own temporary folder must not go with the first runner that exits.
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False
    # Here, so that no fork has to look them up.
    for event in ("started", "waiting", "before_load", "load", "before_call", "report"):
        listeners(event)
    flush_streams()
    gc.freeze()
    return forkable and not _thread._count()


# The template process

THIS = sys.modules[__name__]
LIBC = ctypes.CDLL(None)
LINUX = sys.platform == "linux"
PRCTL = LIBC.prctl if LINUX else lambda *arguments: 0
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
MFD_CLOEXEC = 1
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
FILES = select.poll()  # tells in one call which of the first descriptors are open
for descriptor in range(32):
    FILES.register(descriptor, 0)


def signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def own_children() -> Iterator[tuple[int, int]]:
    """The id and session of each child of this process."""
    for name in filter(str.isdigit, os.listdir("/proc") if LINUX else []):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as stat:
            _, parent, _, session = stat.read().rpartition(b")")[2].split()[:4]
            if int(parent) == os.getpid():
                yield int(name), int(session)


def kill_writers(pipe: int) -> None:
    """Kill the process groups that print into a pipe: all there is to go by without a template."""
    name = f"pipe:[{os.fstat(pipe).st_ino}]"
    for pid in filter(str.isdigit, os.listdir("/proc") if LINUX else []):
        with suppress(OSError):
            if any(os.readlink(f"/proc/{pid}/fd/{fd}") == name for fd in (1, 2)):
                signal_group(os.getpgid(int(pid)), signal.SIGKILL)


class Supervisor:
    """Forks runners, and sees to it that nothing a runner started outlives it.

    Each runner has a lifeline to the host. The host writes a grace period on it to stop the
    runner, or closes it to kill it, and reads the exit code once every descendant is gone.
    A negative period is a lease: the runner is killed unless the host renews it in time.
    """

    def __init__(self, control: socket.socket) -> None:
        self.control = control
        self.prepared: list[Frame] = []
        self.forkable = LINUX
        self.lifelines: dict[int, int] = {}
        self.deadlines: dict[int, float] = {}
        self.leases: dict[int, float] = {}
        self.exited: dict[int, int] = {}
        self.woken, self.waker = os.pipe()
        self.poll = select.poll()

    def serve(self) -> None:
        PRCTL(PR_SET_CHILD_SUBREAPER, 1)
        os.set_blocking(self.waker, False)
        signal.set_wakeup_fd(self.waker)
        signal.signal(signal.SIGCHLD, lambda *arguments: None)
        for fd in (self.control.fileno(), self.woken):
            self.poll.register(fd, select.POLLIN)
        while self.control.fileno() >= 0 or self.lifelines:
            patience = 10 if self.deadlines or self.exited else 500 if self.leases else None
            for fd, _ in self.poll.poll(patience):
                if fd == self.woken:
                    os.read(fd, 4096)
                elif fd == self.control.fileno():
                    self.obey()
                else:
                    self.stop(fd)
            self.reap()

    def obey(self) -> None:
        order, fds, _, _ = socket.recv_fds(self.control, 1, 4)
        if order == b"f":
            self.fork(*fds)
        elif order == b"p":
            self.prepared.append(read_frame(self.control.fileno()))
            self.forkable &= prepare(self.prepared[-1])
        else:
            self.poll.unregister(self.control)
            self.control.close()

    def fork(self, lifeline: int, host: int, log: int, tape: int) -> None:
        pid = os.fork()
        if pid == 0:
            try:
                self.become_runner(lifeline, host, log, tape)
            except (EOFError, ConnectionError):
                pass
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        os.pwrite(tape, b"%8d" % pid, PID_AT)
        for fd in (host, log, tape):
            os.close(fd)
        self.lifelines[pid] = lifeline
        self.poll.register(lifeline, select.POLLIN)

    def become_runner(self, lifeline: int, host: int, log: int, tape: int) -> None:
        os.setsid()
        PRCTL(PR_SET_PDEATHSIG, _signal.SIGKILL)
        PRCTL(PR_SET_CHILD_SUBREAPER, 1)
        signal.set_wakeup_fd(-1)
        _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        os.dup2(log, 1)
        os.dup2(log, 2)
        for fd in (log, lifeline, self.control.detach(), self.woken, self.waker):
            os.close(fd)
        for fd in self.lifelines.values():
            os.close(fd)
        if self.forkable:
            os.set_inheritable(host, False)
            os.set_inheritable(tape, False)
            serve_run(host, tape)
        state = anonymous_file()
        os.pwrite(state, json.dumps(self.prepared).encode(), 0)
        for fd in (host, tape, state):
            os.set_inheritable(fd, True)
        os.execv(sys.executable, [sys.executable, __file__, str(host), str(tape), str(state)])

    def stop(self, lifeline: int) -> None:
        pid = next(pid for pid, fd in self.lifelines.items() if fd == lifeline)
        try:
            (grace,) = struct.unpack("d", os.read(lifeline, 8))
            if grace < 0:
                self.leases[pid] = time.monotonic() - grace
                return
            signal_group(pid, signal.SIGTERM)
        except (OSError, struct.error):
            grace = 0.05  # time for an idle runner to notice, and leave by itself
            self.poll.unregister(lifeline)
        self.deadlines[pid] = time.monotonic() + grace

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] in self.lifelines:
                    self.exited[ended[0]] = os.waitstatus_to_exitcode(ended[1])
        now = time.monotonic()
        for pid, deadline in (*self.deadlines.items(), *self.leases.items()):
            if deadline <= now and pid not in self.exited:
                os.kill(pid, signal.SIGKILL)
        for pid, code in list(self.exited.items()):
            if code == EXIT_CHILDLESS or not self.descendants_remain(pid, now):
                lifeline = self.lifelines.pop(pid)
                with suppress(OSError):
                    os.write(lifeline, b"%d" % code)
                with suppress(KeyError):
                    self.poll.unregister(lifeline)
                os.close(lifeline)
                del self.exited[pid]
                self.deadlines.pop(pid, None)
                self.leases.pop(pid, None)

    def descendants_remain(self, pid: int, now: float) -> bool:
        in_grace = {pid for pid, deadline in self.deadlines.items() if deadline > now}
        remain = signal_group(pid, 0 if pid in in_grace else signal.SIGKILL)
        # Live runners adopt their own orphans, so any other child of ours is a dead runner's.
        for child, session in own_children():
            if child not in self.lifelines and session not in in_grace:
                with suppress(PermissionError):
                    os.kill(child, signal.SIGKILL)
                    remain = True
        return remain


def anonymous_file() -> int:
    # Through libc, because conda's Python is built without os.memfd_create.
    if hasattr(LIBC, "memfd_create") and (fd := LIBC.memfd_create(b"fluksio", MFD_CLOEXEC)) >= 0:
        return int(fd)
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


# Handles for the host


def visible_gpus(count: int | None) -> list[str]:
    """This machine's GPUs as CUDA_VISIBLE_DEVICES names them: `count` of them, if that is given."""
    import subprocess

    inherited = os.environ.get("CUDA_VISIBLE_DEVICES")
    if inherited is not None:
        # CUDA itself stops reading the list at an entry that is no device.
        names = [name.strip() for name in inherited.split(",")] + [""]
        ends = (i for i, name in enumerate(names) if not (name.isdigit() or name[3:4] == "-"))
        gpus = list(dict.fromkeys(names[: next(ends)]))
        if (count or 0) > len(gpus):
            raise ValueError(
                f"--gpus is {count}, but CUDA_VISIBLE_DEVICES allows {len(gpus)}. Change one."
            )
        return gpus[:count]
    if count is None:
        count = 0
        with suppress(OSError, subprocess.SubprocessError):
            listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=30).stdout
            count = sum(line.startswith(b"GPU ") for line in listed.splitlines())
    return [str(index) for index in range(count)]


class Template:
    """A process that holds installed libraries, never project code, and forks runners."""

    def __init__(self, python: str, environment: dict[str, str], setup: Frame) -> None:
        import subprocess

        self._control, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [python, __file__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment,
                cwd="/",
                start_new_session=True,
            )
        self.prepare(setup)

    def prepare(self, frame: Frame) -> None:
        self._control.sendall(b"p" + encode(frame))

    def fork(self) -> Runner:
        (lifeline, their_lifeline), (calls, their_calls) = socket.socketpair(), socket.socketpair()
        log, their_log = os.pipe()
        tape = anonymous_file()
        runner = Runner(lifeline, calls, log, Tape(tape))
        theirs = [their_lifeline.detach(), their_calls.detach(), their_log]
        try:
            socket.send_fds(self._control, [b"f"], [*theirs, tape])
        except OSError:
            runner.close()
            raise
        finally:
            for fd in theirs:
                os.close(fd)
        return runner

    def retire(self) -> None:
        """Fork no more. The process ends with its last runner."""
        self._control.close()

    def ended(self) -> bool:
        return self.process.poll() is not None

    def end(self, patience: float = 0.2) -> None:
        """Wait for a retired template, but not for it to finish a slow import."""
        import subprocess

        with suppress(subprocess.TimeoutExpired):
            self.process.wait(patience)
        self.process.kill()
        self.process.wait()


class Runner:
    """A runner process as its host sees it. One thread uses it at a time."""

    TICK_MS = 20

    def __init__(self, lifeline: socket.socket, calls: socket.socket, log: int, tape: Tape) -> None:
        self._lifeline, self._calls, self._log, self._tape = lifeline, calls, log, tape
        self._received = bytearray()
        self._poll = select.poll()
        os.set_blocking(log, False)
        for source in (calls, lifeline, log):
            self._poll.register(source, select.POLLIN)
        self._log_open = self._log_polled = True

    def send(self, frame: Frame) -> None:
        with suppress(ConnectionError):  # `receive` reports how it died
            self._calls.sendall(encode(frame))

    def receive(self) -> list[Frame]:
        """What arrives within a tick: `log` and `tape` bytes, the runner's frames, `exit` last."""
        ready = dict(self._poll.poll(self.TICK_MS if self._log_polled else 2))
        whole = not self._received
        frames = self._read_frames() if self._calls.fileno() in ready else []
        if self._lifeline.fileno() in ready:
            code = b""
            with suppress(ConnectionError):
                code = self._lifeline.recv(16)
            if not code:
                kill_writers(self._log)
            frames.append({"op": "exit", "code": int(code) if code else None})
        # Each system call lets another thread in. A lone reply says whether there is more to read.
        lone = whole and len(ready) == len(frames) == 1 and self._log_polled
        if lone and frames[0].get("taped") is False:
            return frames
        # Read last and listed first: all that was written before a frame comes before it.
        written = {"log": self._read_log(), "tape": self._tape.read()}
        return [{"op": op, "data": data} for op, data in written.items() if data] + frames

    def _read_frames(self) -> list[Frame]:
        data = b""
        with suppress(ConnectionError):
            data = self._calls.recv(1 << 16)
        if not data:
            self._poll.unregister(self._calls)
        received, frames = self._received, []
        received += data
        while len(received) >= (end := 4 + int.from_bytes(received[:4], "big")):
            frames.append(json.loads(received[4:end]))
            del received[:end]
        return frames

    def _read_log(self) -> bytes:
        data = b""
        with suppress(BlockingIOError):
            data = os.read(self._log, 1 << 16)
            self._log_open = bool(data)
        # A chatty node would wake the host for each line: let the pipe fill for a moment.
        polled = self._log_open and not 0 < len(data) < 1 << 15
        if polled and not self._log_polled:
            self._poll.register(self._log, select.POLLIN)
        elif self._log_polled and not polled:
            self._poll.unregister(self._log)
        self._log_polled = polled
        return data

    def alive(self) -> bool:
        return not self._poll.poll(0)

    def pid(self) -> int:
        """Its process id; 0 until it has been forked."""
        return int(os.pread(self._tape.fd, 8, PID_AT).strip(b"\0") or 0)

    def stop(self, grace: float) -> None:
        """SIGTERM to the runner and what it started, then SIGKILL after `grace` seconds."""
        with suppress(ConnectionError):
            self._lifeline.sendall(struct.pack("d", grace))

    def lease(self, seconds: float) -> None:
        """Have the runner killed if this is not called again within `seconds`."""
        with suppress(OSError):  # closed meanwhile
            self._lifeline.send(struct.pack("d", -seconds), socket.MSG_DONTWAIT)

    def close(self) -> None:
        """Let go; whatever still runs is killed."""
        self._lifeline.close()
        self._calls.close()
        os.close(self._log)
        self._tape.close()


def keep_freed_memory() -> None:
    """Start glibc's allocator at the bounds that it would only work up to in a long process.

    Or a training loop hands its temporary arrays back to the system, and faults them in again.
    """
    tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if LINUX and hasattr(LIBC, "mallopt") and not tuned:
        LIBC.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        LIBC.mallopt(M_TRIM_THRESHOLD, 64 << 20)


def main(fds: list[int]) -> None:
    keep_freed_memory()
    if sys.path and sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
    for fd in fds:
        os.set_inheritable(fd, False)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(  # type: ignore[union-attr]
            encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False
        )
    # multiprocessing starts `__main__` again in the processes that it spawns.
    sys.modules["__main__"] = types.ModuleType("__main__")
    introduce()
    if len(fds) == 1:
        Supervisor(socket.socket(fileno=fds[0])).serve()
        os._exit(0)  # a library's thread must not keep the template alive
    host, tape, state = fds
    with open(state, "rb") as file:
        for frame in json.load(file):
            prepare(frame)
    serve_run(host, tape)


if __name__ == "__main__":
    main([int(fd) for fd in sys.argv[1:]])
