"""Settings that a run gives other values: the parameter `<node>.<setting>`."""


class Plugin:
    pass
