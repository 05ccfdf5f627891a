"""The command line holds a sweep to the engine's limit, whatever its own variables say."""

AXES = [f"--param={name}={','.join(map(str, range(1, 1001)))}" for name in "abcd"]


def test_an_absurd_sweep_is_refused_by_the_engines_limit_without_being_built(serve):
    engine = serve(env={"FLUKSIO_MAX_SWEEP": "250000"})
    name = engine.single("def process(**inputs): pass", inputs=dict.fromkeys("abcd", 0))

    refused = engine.cli("sweep", name, "--no-sync", *AXES)

    assert "1000000000000 runs" in refused.stderr
    assert "250000 in a sweep (FLUKSIO_MAX_SWEEP)" in refused.stderr
    too_many = engine.http("POST", f"/runs/flows/{name}/sweep", {"runs": [{}] * 250_001})
    assert "250000 runs" in too_many.json["detail"]
    assert "FLUKSIO_MAX_SWEEP" in too_many.json["detail"]
