"""A data folder that any release wrote opens whole. record_data_folder.py writes them."""

import hashlib
import json
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

from harness import PATIENCE, Served, cli

KEPT = sorted(Path(__file__).parent.glob("*.tar.xz"))


def assert_within(old, new, where):
    """Later versions may add fields."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where} lost {key}"
            assert_within(value, new[key], f"{where} {key}")
    elif isinstance(old, list):
        assert len(old) == len(new), where
        for pair in zip(old, new, strict=True):
            assert_within(*pair, where)
    else:
        assert repr(old) == repr(new), where


def test_this_version_has_its_folder():
    assert f"{version('fluksio-core')}.tar.xz" in [file.name for file in KEPT]


@pytest.mark.parametrize("store", ["in place", "restored to postgresql"])
@pytest.mark.parametrize("kept", KEPT, ids=lambda file: file.name.removesuffix(".tar.xz"))
def test_it_reads_as_it_did_and_work_goes_on(kept, store, tmp_path, request):
    subprocess.run(["tar", "-xf", kept, "--no-same-owner"], cwd=tmp_path, check=True)
    answers, folder = json.loads((tmp_path / "answers.json").read_text()), tmp_path
    token, flags = json.loads((tmp_path / ".fluksio" / "client.json").read_text())["token"], []
    if store != "in place":
        flags = ["--database", request.getfixturevalue("new_postgresql")()]
        (folder := tmp_path / "new").mkdir()
        restored = cli("restore", tmp_path / ".fluksio", *flags, cwd=folder)
        assert restored.returncode == 0, restored.stderr
        answers.pop("/tokens")  # `serve` adds one, since client.json stays behind
    engine = Served(folder, *flags)
    request.addfinalizer(engine.stop)
    client = engine.client

    for path, old in answers.items():
        assert_within(old, client.request("GET", path), path)
    assert engine.http("GET", "/runs", headers={"Authorization": f"Bearer {token}"}).status == 200
    client.gc(older_than=0)
    artifacts = [a for run in answers["/runs"] for a in client.run(run["id"])["artifacts"]]
    assert len(artifacts) >= 3
    for digest in (artifact["digest"] for artifact in artifacts):
        assert f"sha256:{hashlib.sha256(client.download(digest)).hexdigest()}" == digest

    (old,) = client.runs(where="param.lr = 0.5 and metric.score.top = 0.5")
    assert engine.result("train", lr=0.25)["score"]["length"] == len("open sesame")
    assert client.run(client.retry(old["id"])["id"], wait=PATIENCE)["status"] == "ok"
    (declared,) = client.runs("declared")
    assert client.reproduce(declared["id"]).wait(PATIENCE).result == {"y": 2}
