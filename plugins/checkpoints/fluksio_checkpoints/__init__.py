"""Checkpoints that a node saves as it goes, and runs that resume from them."""


class Plugin:
    pass
