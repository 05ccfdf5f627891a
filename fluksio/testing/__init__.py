"""For plugin authors: pytest fixtures that start an engine, and the contract suites."""
