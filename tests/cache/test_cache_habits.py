"""What researchers' code does with links, configuration, scripts and output folders."""

import pytest
from projects import Project
from test_cache_data import C_READER

from harness import write_files

# A stand-in for PyTorch, whose writer also opens its file in C.
TORCH = {
    "torch/__init__.py": """
        import random as default_generator
        from torch.serialization import save
    """,
    "torch/serialization.py": """
        import ctypes
        class _open_zipfile_writer_file:
            def __init__(self, name):
                self.descriptor = ctypes.CDLL(None).creat(name.encode(), 0o600)
        def save(data, name):
            ctypes.CDLL(None).write(_open_zipfile_writer_file(name).descriptor, data, len(data))
    """,
}


def test_a_link_that_was_resolved_counts(project):
    files = {"v1/x": "old", "v2/x": "new"}
    project.single("return (Path('lat' + 'est').resolve() / 'x').read_text()", files)
    (project.folder / "latest").symlink_to("v1")
    project.settle()

    (project.folder / "latest").unlink()
    (project.folder / "latest").symlink_to("v2")

    assert project.miss() == ("new", "the link latest changed")


def test_data_beside_the_libraries_caches_counts(serve, name, tmp_path):
    library = """
        import os
        def read(path):
            return open(os.path.expanduser('~/.cache/reader/index')) and open(path).read()
    """
    files = {".cache/mine/x": "old", ".cache/reader/index": "", "site-packages/reader.py": library}
    write_files(tmp_path, files)
    variables = {"HOME": str(tmp_path), "PYTHONPATH": str(tmp_path / "site-packages")}
    project = Project(serve(env=variables), tmp_path / "project", name)
    body = "import reader\nreturn reader.read(Path.home() / '.cache' / 'mine' / 'x')"
    project.single(body)
    project.settle()

    write_files(tmp_path, {".cache/reader/index": "rebuilt"})
    project.hit()
    write_files(tmp_path, {".cache/mine/x": "new"})

    assert project.miss()[0] == "new"


def test_a_path_in_a_configuration_file_counts(project):
    body = "import tomllib\nreturn c_read(tomllib.load(open('run.toml', 'rb'))['data'])"
    files = {"run.toml": "data = 'sets/x.bin'  # not sets/y.bin", "sets/x.bin": "old"}
    project.single(body, files, top=C_READER)
    project.settle()

    project.write({"sets/y.bin": ""})
    project.hit()
    project.write({"sets/x.bin": "new"})

    assert project.miss() == ("new", "sets/x.bin changed")


@pytest.mark.parametrize(
    "command", ["{} tools/train.py", "cd . && {} -m tools.train", "sh job.sh {}"]
)
def test_what_a_started_script_imports_and_names_counts(project, command):
    script = """
        import sys
        sys.path.append('tools')
        if __name__ == '__main__':
            import helper
            print(helper.VALUE + open('table.txt').read())
    """
    files = {"tools/train.py": script, "tools/helper.py": "VALUE = 'a'", "table.txt": "1"}
    files["job.sh"] = "$@ tools/train.py"
    body = f"import sys\nreturn subprocess.getoutput({command!r}.format(sys.executable + ' -B'))"
    project.single(body, files)
    assert project.settle() == "a1"

    project.write({"tools/helper.py": "VALUE = 'b'"})
    assert project.miss() == ("b1", "tools/helper.py changed")
    project.write({"table.txt": "2"})
    assert project.miss() == ("b2", "table.txt changed")


def test_a_file_that_c_code_overwrote_is_never_left_as_another_run_wrote_it(project):
    body = """
        import ctypes
        libc = ctypes.CDLL(None)
        libc.write(libc.creat(b'model.bin', 0o600), text.encode(), 1)
    """
    project.single(body, inputs={"text": "a"})

    for text in "ababb":
        project.run(text=text)
        assert (project.folder / "model.bin").read_text() == text
    project.hit(text="b")


def test_torch_save_over_an_earlier_file_is_an_output(serve, name, tmp_path):
    write_files(tmp_path / "site-packages", TORCH)
    engine = serve(env={"PYTHONPATH": str(tmp_path / "site-packages")})
    project = Project(engine, tmp_path / "project", name)
    project.single("import torch\ntorch.save(os.urandom(8), 'model.pt')", {"model.pt": "earlier"})
    project.settle()

    project.write({"model.pt": "another"})

    assert project.miss()[1] == "model.pt, which the node wrote, changed"


@pytest.mark.parametrize("file", ["{kind}_{lr}.txt", "{kind}/lr{lr}/model.txt"])
def test_a_sweep_that_writes_under_a_named_folder_hits_when_it_is_run_again(project, file):
    body = f"""
        path = OUT / f{file!r}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(8))
    """
    project.single(body, top="OUT = Path('out')", inputs={"kind": "adam", "lr": 0.1})
    trials = [{"kind": kind, "lr": lr} for kind in ("adam", "sgd") for lr in (0.1, 1e-05)]
    for trial in trials:
        project.miss(**trial)

    for trial in trials:
        project.hit(**trial)
    project.write({"out/table.csv": "might be read in C"})
    assert project.miss(**trials[0])[1] == "something under out/ changed"


def test_an_editable_install_that_points_elsewhere_is_a_miss(serve, name, tmp_path):
    write_files(tmp_path, {"one/tools.py": "VALUE = 1", "two/tools.py": "VALUE = 2"})
    project = Project(serve(env={"PYTHONPATH": str(tmp_path / "one")}), tmp_path / "project", name)
    project.single("import tools\nreturn tools.VALUE")
    project.settle()
    project.engine.stop()

    project.engine = serve(env={"PYTHONPATH": str(tmp_path / "two")})

    assert project.miss() == (2, "the editable installs or PYTHONPATH changed")


def test_editable_code_that_a_preloaded_library_imports_counts(serve, name, tmp_path):
    write_files(tmp_path, {"site-packages/wrapper.py": "from tools import VALUE"})
    write_files(tmp_path, {"checkout/tools.py": "VALUE = 1"})
    engine = serve(env={"PYTHONPATH": f"{tmp_path}/site-packages:{tmp_path}/checkout"})
    project = Project(engine, tmp_path / "project", name)
    project.single("import wrapper\nreturn wrapper.VALUE")
    project.settle()

    for value in (2, 3):  # from the second execution on, the template has the library
        write_files(tmp_path, {"checkout/tools.py": f"VALUE = {value}"})
        assert project.settle() == value
