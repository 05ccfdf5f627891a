"""`ok` means ok: whatever stops a node fails the run, with the cause."""

import pytest

from harness import node, nodes_of, stream, values_of


def test_a_missing_import_fails_the_run_naming_node_and_module(engine):
    flow = engine.single("import no_such_library\ndef process(): pass")
    run = engine.execute(flow)
    assert run.status == "error"
    assert run["status_reason"] == (
        f"Node '{flow}.work' failed: ModuleNotFoundError: No module named 'no_such_library'"
    )


@pytest.mark.parametrize(
    ("source", "details", "cause"),
    [
        ("def process(:", {}, "node 'work' has a SyntaxError"),
        ("def process(key): pass", {"params": {"key": {"$secret": "unset"}}}, "secret 'unset'"),
    ],
)
def test_what_is_known_to_fail_is_refused_at_submit(engine, source, details, cause):
    flow = engine.single(source, **details)
    reply = engine.http("POST", f"/runs/flows/{flow}")
    assert reply.status == 422
    assert cause in reply.json["detail"]
    assert engine.client.runs(flow) == []


def test_a_cycle_is_refused_naming_its_nodes(engine, name):
    source = "def process(**inputs): pass"
    engine.publish(name, [node("a", source, ["y"], ["x"]), node("b", source, ["x"], ["y"])])
    reply = engine.http("POST", f"/runs/flows/{name}")
    assert reply.status == 422
    assert "cycle: a -> b -> a" in reply.json["detail"]


def test_a_failure_skips_what_needs_it_and_spares_the_rest(engine, name):
    failing = """
        def helper():
            raise ValueError("bad batch")
        def process():
            print("so far")
            helper()
    """
    nodes = [
        node("first", failing, provides=["x"]),
        node("second", "def process(x): return {'y': x}", ["x"], ["y"]),
        node("third", "def process(y): return {'z': y}", ["y"], ["z"]),
        node("aside", "def process(): return {'w': 1.5}", provides=["w"]),
    ]
    run = engine.execute(engine.publish(name, nodes))
    records = nodes_of(run)
    statuses = {id: record["status"] for id, record in records.items()}
    assert statuses == {"first": "error", "second": "skipped", "third": "skipped", "aside": "ok"}
    assert (run.status, run.result) == ("error", {"w": 1.5})
    assert records["first"]["logs"] == "so far\n"
    lines = records["first"]["error"].splitlines()
    frames = [line.rpartition(", in ")[2] for line in lines if line.startswith("  File ")]
    assert frames == ["process", "helper"]
    assert lines[-2:] == ['    raise ValueError("bad batch")', "ValueError: bad batch"]


def test_grouped_exceptions_show_only_the_users_frames(engine):
    source = """
        import fluksio
        def process():
            try:
                fluksio.save_artifact(3)
            except TypeError as error:
                raise ExceptionGroup("several", [error]) from None
    """
    (failure,) = engine.execute(engine.single(source)).failures
    assert "save_artifact takes bytes or a path" in failure["error"]
    assert "runner.py" not in failure["error"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return {}", "no value for its port 'score'"),
        ("return None", "no value for its port 'score'"),
        ("return {'score': 1.0, 'extra': 2}", "'extra', which is not one of its ports (score)"),
        ("yield {'extra': 2}", "'extra', which is not one of its ports (score)"),
        ("return 1.0", "gives a dict by port. Its ports are: score"),
        ("return {'score': 'high'}", "Port 'score' takes a float, not the str 'high'"),
        ("return {'score': True}", "Port 'score' takes a float, not the bool True"),
        ("raise SystemExit(0)", "SystemExit: 0"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("import os; os._exit(0)", "exited with code 0 before the node returned"),
        ("input()", "EOFError"),
        ("raise ValueError('\\0 \\udc80')", "ValueError: \\x00 \\udc80"),
        ("return process()", "RecursionError"),
    ],
)
def test_a_broken_contract_is_an_error_that_names_it(engine, body, cause):
    run = engine.execute(engine.single(f"def process():\n    {body}", ["score"]))
    assert run.status == "error"
    assert cause in run["status_reason"]
    assert cause in run.failures[0]["error"]


def test_a_huge_error_keeps_its_head_and_tail(engine):
    run = engine.execute(engine.single("def process(): raise ValueError('x' * 10**7 + 'end')"))
    error = run.failures[0]["error"]
    assert (error[:9], error[-5:], len(error) < 300_000) == ("Traceback", "xend\n", True)


def test_a_source_without_process_is_an_error(engine):
    assert (
        "defines no function `process`" in engine.execute(engine.single("x = 1"))["status_reason"]
    )


def test_a_live_model_is_answered_with_the_two_patterns(engine):
    source = "class Model: pass\ndef process(): return {'model': {'inner': Model()}}"
    reason = engine.execute(engine.single(source, ["model:json"]))["status_reason"]
    for part in ("port 'model'", "a Model", "in one node", "cross at a checkpoint"):
        assert part in reason


@pytest.mark.parametrize("depth", [100, 2000, 8000, 100_000])
@pytest.mark.parametrize("verb", ["return", "yield"])
def test_a_value_nested_too_deeply_names_its_port(engine, verb, depth):
    source = f"""
        def process():
            value = []
            for _ in range({depth}):
                value = [value]
            {verb} {{"tree": value}}
    """
    run = engine.execute(engine.single(source, ["tree:json"]))
    assert run.status == "error"
    assert "'tree'" in run["status_reason"]


def test_a_wrong_emission_fails_the_node_and_keeps_the_points_before_it(engine):
    source = """
        import time
        def process():
            yield {"loss": 2.0}
            yield {"loss": "low"}
            time.sleep(600)
    """
    run = engine.execute(engine.single(source, [stream("loss")]))
    assert (
        "Port 'loss' takes a float, not the str 'low' (emitted at step 1)" in run["status_reason"]
    )
    assert values_of(run) == [2.0]


@pytest.mark.parametrize(
    ("death", "cause"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", "SIGKILL. That is often the kernel's answer"),
        ("ctypes.string_at(0)", "killed by SIGSEGV"),
        ("os.abort()", "killed by SIGABRT"),
    ],
)
def test_a_death_names_the_signal_and_the_next_run_is_fine(engine, death, cause):
    source = f"""
        import ctypes, os, resource, signal
        def process(die):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            print("last words")
            yield {{"loss": 1.0}}
            if die:
                {death}
    """
    flow = engine.single(source, [stream("loss")], {"die:bool": True})
    run = engine.execute(flow)
    assert run.status == "error"
    assert cause in run["status_reason"]
    assert (run.failures[0]["logs"], values_of(run)) == ("last words\n", [1.0])
    assert engine.result(flow, die=False) == {"loss": 1.0}
