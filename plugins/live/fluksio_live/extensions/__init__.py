"""Modules that are sent to a runner as source. Standard library only, Python 3.9 and later."""
