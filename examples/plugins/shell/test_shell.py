"""Run with pytest, once this folder is installed."""

from fluksio.testing.kinds import NodeKindContract


class TestShell(NodeKindContract):
    node = {
        "id": "count",
        "type": "shell",
        "params": {"command": 'printf %s "$text" | wc -w'},
        "requires": [{"name": "text", "dtype": "str"}],
        "provides": [{"name": "words", "dtype": "int"}],
    }
    inputs = {"text": "one two; three"}
    outputs = {"words": 3}
    failing = {"params": {"command": "exit 3"}}
    endless = {"params": {"command": "sleep 600"}}
