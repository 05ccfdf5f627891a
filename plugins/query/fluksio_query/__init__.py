"""The filter language, and the names, tags and notes of runs."""


class Plugin:
    pass
