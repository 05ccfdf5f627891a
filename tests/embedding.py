"""For an engine inside the test's process, which the fixture `boot` starts."""

from fluksio_core.hooks import hookimpl
from fluksio_core.runs.submissions import Request
from fluksio_web.api_tokens import ApiTokens
from fluksio_web.app import create_app
from harness import PATIENCE, flow


def plugin(**hooks):
    mark = hookimpl(optionalhook=True)
    return type("Plugin", (), {name: staticmethod(mark(hook)) for name, hook in hooks.items()})()


def submit(engine, *nodes, **params):
    engine.catalog.save("f", flow("f", list(nodes)))
    engine.catalog.publish("f", None)
    return engine.submissions.submit("f", Request(params, no_cache=True))["id"]


def finished(engine, run_id):
    return engine.history.detail(engine.control.wait(run_id, PATIENCE))


def run(engine, *nodes, **params):
    return finished(engine, submit(engine, *nodes, **params))


def web(engine):
    """Flask's test client, as an admin."""
    tokens = ApiTokens(engine.database)
    client = create_app(engine, tokens).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {tokens.mint('test')}"
    return client
