"""Samples the CPU, memory and GPU use of nodes."""


class Plugin:
    pass
