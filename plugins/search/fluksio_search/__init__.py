"""Hyperparameter search on Optuna. Its trials are ordinary runs."""


class Plugin:
    pass
