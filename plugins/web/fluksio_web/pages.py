"""The pages of the browser UI."""

from flask import Flask


def add_pages(app: Flask) -> None:
    """Serve the UI."""
