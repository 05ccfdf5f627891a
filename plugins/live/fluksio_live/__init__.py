"""Live flows: activating them, passing their messages, and the built-in kinds of node."""


class Plugin:
    pass
