"""What a person at a terminal waits for."""

from pathlib import Path

from bench import flows
from bench.commands import run_command, write_files
from bench.engine import serving
from bench.measuring import Side, median, timed

PIPELINE = """
from fluksio import Flow, Port, node


@node(requires="x", provides=Port("y", "int"))
def echo(x):
    return x


tiny = Flow("tiny", nodes=[echo], inputs=[Port("x", "int", initial=0)], outputs=["y"])
"""
PROJECT = {"pipeline.py": PIPELINE, ".gitignore": "__pycache__/\n.fluksio/\n"}


def run_and_wait(side: Side) -> float:
    with serving(side) as engine:
        write_files(engine.folder, PROJECT)
        commit_all(engine.folder)

        def sample(x: int) -> float:
            arguments = ("run", "tiny", "--x", str(x), "--wait")
            seconds, _ = timed(lambda: run_command(side.executable, *arguments, cwd=engine.folder))
            (newest,) = engine.api.get("/runs?flow=tiny&limit=1")
            flows.check_run(engine.api.get(f"/runs/{newest['id']}"), {"y": x})
            return seconds

        return median(side, sample, repeats=10, warmups=2)


def commit_all(folder: Path) -> None:
    settings = ("user.name=bench", "user.email=bench@example.org", "commit.gpgsign=false")
    options = [word for setting in settings for word in ("-c", setting)]
    run_command("git", "init", cwd=folder)
    run_command("git", "add", ".", cwd=folder)
    run_command("git", *options, "commit", "-m", "Add the pipeline", cwd=folder)


def serve_to_first_answer(side: Side) -> float:
    def sample(_: int) -> float:
        with serving(side) as engine:
            return engine.startup_seconds

    return median(side, sample, repeats=5)
