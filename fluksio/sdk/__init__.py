"""Declaring flows in Python, and talking to an engine."""
