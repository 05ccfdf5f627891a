"""Looks at files, libraries and variables where a node runs: in the engine, or sent to a worker.

Standard library only, Python 3.9 and later. `inspector` is the way in.
"""
