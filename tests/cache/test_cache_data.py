"""Files, folders and variables that a node used are checked before a hit."""

import os
import shutil
import sqlite3
from contextlib import closing

import numpy
import psutil
import pytest
from projects import Project
from safetensors.numpy import save_file

from harness import node, write_files

# Reads a file the way a library written in C does: Python raises no event for it.
C_READER = """
import ctypes
def c_read(path):
    libc, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(100)
    libc.read(libc.open(os.fsencode(path), 0), buffer, 99)
    return buffer.value.decode()
def c_write(path):
    libc = ctypes.CDLL(None)
    libc.write(libc.creat(os.fsencode(path), 0o600), b"c", 1)
def hidden(text):
    return text[::-1]
"""
READERS = {
    "open": "return open(hidden('txt.x/atad')).read()",
    "pathlib": "return Path(hidden('txt.x/atad')).read_text()",
    "a thread": """
        from concurrent.futures import ThreadPoolExecutor
        return ThreadPoolExecutor().submit(Path(hidden('txt.x/atad')).read_text).result()
    """,
    "a forked pool": """
        import multiprocessing
        with multiprocessing.get_context('fork').Pool(1) as pool:
            return pool.apply(Path(hidden('txt.x/atad')).read_text)
    """,
    "a spawned pool": """
        import multiprocessing
        with multiprocessing.get_context('spawn').Pool(1) as pool:
            return pool.apply(Path(hidden('txt.x/atad')).read_text)
    """,
    "joblib": """
        from joblib import Parallel, delayed
        return Parallel(2)([delayed(Path.read_text)(Path(hidden('txt.x/atad')))])[0]
    """,
    "a program": "return subprocess.check_output(['cat', hidden('txt.x/atad')], text=True)",
    "a shell": "return subprocess.getoutput('cat <' + hidden('txt.x/atad'))",
    "C, by a constant": "return c_read('data/x.txt')",
    "C, by joined constants": "return c_read(Path(__file__).parent / 'data' / hidden('txt.x'))",
    "C, by a pattern": "return c_read(f'data/{chr(120)}.txt')",
    "C, after a look": "return os.path.exists(p := hidden('txt.x/atad')) and c_read(p)",
    "a saved artifact": """
        import fluksio
        return open(fluksio.load_artifact(fluksio.save_artifact(hidden('txt.x/atad')))).read()
    """,
}


@pytest.mark.parametrize("body", READERS.values(), ids=READERS)
def test_a_rewritten_data_file_is_a_miss_however_it_was_read(project, body):
    project.single(body, {"data/x.txt": "old"}, top=C_READER)
    assert project.settle() == "old"
    before = (project.folder / "data/x.txt").stat()

    project.write({"data/x.txt": "new"})
    os.utime(project.folder / "data/x.txt", ns=(before.st_atime_ns, before.st_mtime_ns))

    result, reason = project.miss()
    assert result == "new" and "data/" in reason


@pytest.mark.parametrize("how", ["input", "nested input", "setting", "module constant"])
def test_a_path_that_is_only_named_counts(project, tmp_path, how):
    write_files(tmp_path, {"elsewhere/deep/x.txt": "old"})
    folder, read = str(tmp_path / "elsewhere"), "return c_read({} + hidden('txt.x/peed/'))"
    options = {
        "input": {"inputs": {"p": folder}},
        "nested input": {"inputs": {"p": {"data": [folder]}}},
        "setting": {"signature": f"p={folder!r}"},
        "module constant": {"top": f"{C_READER}\np = {folder!r}"},
    }[how]
    project.single(
        read.format("p['data'][0]" if how == "nested input" else "p"), **{"top": C_READER} | options
    )
    project.settle()

    write_files(tmp_path, {"elsewhere/deep/x.txt": "new"})

    assert project.miss() == ("new", f"something under {folder}/ changed")


def test_touching_or_rewriting_the_same_bytes_keeps_the_hit(project):
    project.single("return open('data/x.txt').read() + str(len('data'))", {"data/x.txt": "same"})
    project.settle()

    shutil.rmtree(project.folder / "data")
    project.write({"data/x.txt": "same"})

    assert project.hit() == "same4"


@pytest.mark.parametrize(
    "body",
    [
        "return os.path.exists('ex' + 'tra')",
        "return Path('ex' + 'tra').is_file()",
        "try:\n    return bool(open('ex' + 'tra'))\nexcept OSError:\n    return False",
    ],
)
def test_a_file_that_was_looked_for_counts_when_it_appears(project, body):
    project.single(body)
    assert project.settle() is False

    project.write({"extra": ""})

    assert project.miss() == (True, "extra now exists")


@pytest.mark.parametrize(
    "listing", ["os.listdir(d)", "list(Path(d).glob('*'))", "next(os.walk(d))[2]"]
)
def test_a_listed_folder_counts(project, listing):
    project.single(f"d = 'da' + 'ta'\nreturn len({listing})", {"data/a": ""})
    project.settle()

    project.write({"data/b": ""})

    assert project.miss() == (2, "the files in data/ changed")


def test_a_database_file_counts(project):
    def store(value):
        with closing(sqlite3.connect(project.folder / "t.db", isolation_level=None)) as database:
            database.execute(f"PRAGMA user_version = {value}")

    body = """
        import sqlite3
        return sqlite3.connect('t' + '.db').execute('PRAGMA user_version').fetchone()[0]
    """
    project.single(body)
    store(1)
    project.settle()
    store(2)

    assert project.miss() == (2, "t.db changed")


CHAIN = """
    from fluksio import Flow, node
    import helper

    @node(provides="a")
    def first():
        return helper.value() * 0

    @node(requires="a", provides="b")
    def second(a):
        return helper.value()

    flow = Flow(NAME, nodes=[first, second])
"""


@pytest.mark.parametrize(
    "helper",
    [
        "TABLE = float(open('ta' + 'ble').read())\ndef value(): return TABLE",
        "import functools\n@functools.cache\ndef value(): return float(open('ta' + 'ble').read())",
    ],
    ids=["at import", "on first use"],
)
def test_what_a_helper_loaded_once_counts_for_each_node_that_uses_it(project, helper):
    project.sync({"flows.py": CHAIN, "helper.py": helper, "table": "1"})
    project.run()
    project.hit()

    project.write({"table": "2"})
    run = project.run()

    assert [record["cache_miss"] for record in run["nodes"]] == ["table changed"] * 2
    assert run.result["b"] == 2


def test_what_a_library_loaded_in_the_template_counts(serve, name, tmp_path):
    library = f"VALUE = float(open({str(tmp_path / 'library.cfg')!r}).read())"
    write_files(tmp_path, {"site-packages/configured.py": library, "library.cfg": "1"})
    engine = serve(env={"PYTHONPATH": str(tmp_path / "site-packages")})
    source = "import configured\ndef process(x):\n    return {'y': configured.VALUE}"
    engine.publish(name, [node("n", source, ["x"], ["y"])], {"x": 0})
    for x in (1, 2):
        engine.run(name, x=x)

    write_files(tmp_path, {"library.cfg": "22"})
    run = engine.run(name, x=2)

    assert (run.result["y"], run["nodes"][0]["cache_miss"]) == (22, "library.cfg changed")


WRITERS = {
    "open": "os.makedirs('o' + 'ut', exist_ok=True)\nopen(hidden('txt.m/tuo'), 'w').write('m')",
    "rename": """
        import tempfile
        folder = tempfile.mkdtemp(dir='.')
        Path(folder, 'm' + '.txt').write_text('m')
        subprocess.run(['rm', '-rf', hidden('tuo')])
        os.rename(folder, hidden('tuo'))
    """,
    "C": "os.makedirs('out', exist_ok=True)\nc_write('out/m.txt')",
}


@pytest.mark.parametrize("body", WRITERS.values(), ids=WRITERS)
def test_a_written_file_that_is_deleted_is_written_again(project, body):
    project.single(body, top=C_READER)
    project.settle()

    (project.folder / "out/m.txt").unlink()

    assert "out/" in project.miss()[1]
    assert (project.folder / "out/m.txt").exists()


def test_a_node_that_changes_what_it_read_is_executed_again(project):
    body = "n = int(open('n').read())\nopen('n', 'w').write(str(n + 1))\nreturn n"
    project.single(body, {"n": "0"})

    assert [project.miss()[0] for _ in range(3)] == [0, 1, 2]


def test_data_that_changes_while_the_node_runs_is_not_taken_for_what_it_read(project):
    body = "text = c_read('x.txt')\nif text == 'old': c_write('x.txt')\nreturn text"
    project.single(body, {"x.txt": "old"}, top=C_READER)

    assert [project.miss()[0], project.settle()] == ["old", "c"]


def test_scratch_files_logs_and_a_neighbours_output_cause_no_misses(project):
    source = """
        import logging, os, shutil, tempfile
        from pathlib import Path
        import fluksio
        from fluksio import Flow, Port, node

        logging.basicConfig(filename="train.log", level="INFO")
        MODEL = Path("model.txt")

        @node(provides=Port("data", "artifact"))
        def prepare():
            logging.info("preparing")
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "a").write_text("a")
                os.listdir(folder)
            os.mkdir("work")
            Path("work/b").write_text("b")
            saved = fluksio.save_artifact("work")
            shutil.rmtree("work")
            return saved

        @node(requires=["data", "lr"], provides="score")
        def train(data, lr):
            logging.info("training on %s", os.listdir(fluksio.load_artifact(data)))
            MODEL.write_text(str(lr))
            return lr

        flow = Flow(NAME, nodes=[prepare, train], inputs=[Port("lr", initial=1.0)])
    """
    project.sync({"flows.py": source, "model.txt": "from before"})
    project.run()
    project.hit()

    assert project.statuses(lr=2.0) == {"prepare": "cached", "train": "ok"}
    assert project.statuses(lr=1.0) == {"prepare": "cached", "train": "ok"}
    assert (project.folder / "model.txt").read_text() == "1.0"


def test_a_large_unchanged_data_set_is_checked_without_reading_it(project):
    project.single("return len(folder)", inputs={"folder": "data"}, files={"data/small": "x"})
    with (project.folder / "data/large").open("wb") as large:
        large.truncate(1 << 30)
    project.settle()
    engine = psutil.Process(project.engine.process.pid)
    before = engine.io_counters().read_chars

    project.hit()

    assert engine.io_counters().read_chars - before < 1 << 20
    os.truncate(project.folder / "data/large", 5)
    assert project.miss()[1] == "something under data/ changed"


def test_variables_that_project_code_read_count_by_digest(serve, name, tmp_path):
    def restarted(**variables):
        project.engine.stop()
        project.engine = serve(env=variables)

    project = Project(serve(env={"MODE": "first-mode"}), tmp_path / "project", name)
    project.single("return [len(os.environ['MODE']), LATER]", top="LATER = os.getenv('LATER')")
    project.settle()

    restarted(MODE="first-mode", UNREAD="1")
    assert project.hit() == [10, None]
    restarted(MODE="other")
    assert project.miss() == ([5, None], "environment variable MODE changed")
    restarted(MODE="other", LATER="set")
    assert project.miss() == ([5, "set"], "environment variable LATER changed")
    stored = b"".join(path.read_bytes() for path in project.engine.home.glob("fluksio.sqlite*"))
    assert b"first-mode" not in stored


def test_safetensors_are_seen_where_they_are_read_and_written(project):
    body = """
        import numpy, safetensors, safetensors.numpy
        with safetensors.safe_open(filename=".".join(["a", "safetensors"]), framework="np") as file:
            assert isinstance(file, safetensors.safe_open | None)
            weights = file.get_tensor("w")
        safetensors.numpy.save_file({"w": weights}, ".".join(["b", "safetensors"]))
        return weights.item()
    """
    project.single(body)
    save_file({"w": numpy.ones(1)}, project.folder / "a.safetensors")
    assert project.settle() == 1

    save_file({"w": numpy.zeros(1)}, project.folder / "a.safetensors")
    assert project.miss() == (0, "a.safetensors changed")
    (project.folder / "b.safetensors").unlink()
    assert project.miss() == (0, "b.safetensors, which the node wrote, is gone")


LIBRARIES = {
    "sklearn": """
        from sklearn.datasets import load_digits
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.model_selection import cross_val_score
        model = RandomForestClassifier(5, random_state=0)
        return cross_val_score(model, *load_digits(return_X_y=True), cv=2, n_jobs=2).mean()
    """,
    "pandas": """
        import pandas
        frame = pandas.read_csv('table.csv', parse_dates=['day'])
        frame.to_csv('copy.csv')
        return frame.groupby('day').x.sum().max()
    """,
    "torch": """
        import torch
        model = torch.nn.Linear(2, 1)
        optimiser = torch.optim.Adam(model.parameters())
        for batch in torch.utils.data.DataLoader(torch.ones(8, 2), 4, num_workers=2):
            (loss := model(batch).sum()).backward()
            optimiser.step()
        torch.save(model.state_dict(), 'model.pt')
        return loss.detach()
    """,
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_real_library_causes_no_needless_miss(project, library):
    pytest.importorskip(library) if library == "torch" else None
    project.single(LIBRARIES[library], {"table.csv": "day,x\n2027-01-01,1\n2027-01-01,2\n"})

    result = project.settle(seed=1)

    assert project.miss(seed=1, no_cache=True)[0] == result  # this time from a warm template
    assert project.hit(seed=1) == result
