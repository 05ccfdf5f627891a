"""What nodes print, and the secrets that must not show in it."""

import json
import re

from harness import events_until, logs_of, printed

SECRET = "s3cr3t/pass word"
USES_SECRET = {"params": {"key": {"$secret": "api"}}}


def test_a_million_lines_keep_head_and_tail_and_state_the_gap(engine):
    source = "def process():\n    for number in range(1_000_000): print(number)"
    logs = logs_of(engine.execute(engine.single(source)))
    head, omitted, tail = re.split(r"\[\.\.\. ([\d,]+) lines .* omitted \.\.\.\]\n", logs)
    head, tail = (list(map(int, part.split())) for part in (head, tail))
    assert head == list(range(len(head))) != []
    assert tail == list(range(len(head) + int(omitted.replace(",", "")), 1_000_000)) != []
    assert len(logs) < 300_000


def test_tqdm_is_one_line_that_updates(engine):
    source = """
        import time
        from tqdm import tqdm
        def process():
            print("before")
            bar = tqdm(total=100, mininterval=0, miniters=1)
            for _ in range(50):
                bar.update()
            time.sleep(600)
    """
    run = engine.start(engine.single(source))
    before, bar = printed(run, "50/100").split("\n")
    assert (before, bar.count("/100"), "\r" in bar, run.status) == ("before", 1, False, "running")
    run.cancel()


def test_subprocesses_and_c_libraries_are_heard_on_both_descriptors(engine):
    source = """
        import ctypes, logging, os, subprocess, sys
        def process():
            print("python é")
            subprocess.run("echo child out; echo child err >&2", shell=True)
            os.write(2, b"raw \\xff\\0\\n")
            logging.warning("logged")
            ctypes.CDLL(None).printf(b"from c\\n")
    """
    assert logs_of(engine.execute(engine.single(source))).splitlines() == [
        *("python é", "child out", "child err", "raw \ufffd\\x00", "WARNING:root:logged", "from c")
    ]


def test_a_last_line_without_a_newline_is_kept(engine):
    assert logs_of(engine.execute(engine.single("def process(): print('a', end='')"))) == "a"


def test_what_exit_handlers_print_is_kept(engine):
    source = "import atexit\ndef process(): print('work'); atexit.register(print, 'summary')"
    assert logs_of(engine.execute(engine.single(source))) == "work\nsummary\n"


def test_a_secret_reaches_the_node_and_no_reply_or_file(engine):
    engine.client.put_secret("api", SECRET)
    flow = engine.single(
        "def process(key): return {'back': key[::-1]}", ["back:str"], **USES_SECRET
    )
    run = engine.execute(flow)
    assert run.result == {"back": SECRET[::-1]}
    assert engine.http("GET", "/secrets/").json == {"data": ["api"], "count": 1}
    for path in (f"/flows/{flow}", f"/runs/{run.id}", "/secrets/api"):
        assert SECRET.encode() not in engine.http("GET", path).body
    files = [path for path in engine.home.rglob("*") if path.is_file()]
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []


def test_a_secret_is_masked_in_logs_errors_and_events_even_in_pieces(engine):
    source = """
        import time, urllib.parse
        def process(key):
            print("whole", key, urllib.parse.quote(key))
            for letter in key + "\\n":
                print(letter, end="", flush=True)
                time.sleep(0.02)
            print(key[:3], end="")
            raise ValueError(f"refused {key}")
    """
    engine.client.put_secret("api", SECRET)
    flow = engine.single(source, **USES_SECRET)
    with engine.socket(f"&flow={flow}") as socket:
        run = engine.execute(flow)
        events = events_until(socket, "run_finished")
    heard = "".join(event["text"] for event in events if event["type"] == "node_log")
    assert heard == logs_of(run) == "whole *** ***\n***\ns3c"
    assert run["status_reason"].endswith("ValueError: refused ***")
    assert SECRET not in json.dumps([events, run.row])


def test_a_message_never_cuts_a_secret_short_of_its_mask(engine):
    engine.client.put_secret("api", "k3y" * 40)
    for body in ("return {'out': key}", "import fluksio; fluksio.load_artifact([key])"):
        run = engine.execute(engine.single(f"def process(key): {body}", ["out"], **USES_SECRET))
        assert run.status == "error"
        assert "k3y" not in json.dumps(run.row)


def test_a_deleted_secret_is_gone(engine):
    engine.client.put_secret("brief", "x")
    engine.client.delete_secret("brief")
    assert "brief" not in engine.client.secrets()
    assert engine.http("DELETE", "/secrets/brief").status == 404


def test_a_malformed_secret_key_is_named(serve):
    reply = serve(env={"FLUKSIO_SECRET_KEY": "short"}).http("PUT", "/secrets/a", {"value": "x"})
    assert reply.status == 503
    assert "FLUKSIO_SECRET_KEY" in reply.json["detail"]
