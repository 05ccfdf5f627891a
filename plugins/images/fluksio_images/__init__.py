"""Images that a node emits, kept by step."""


class Plugin:
    pass
