"""The engine: flows, runs, the SQL store and the executor. Features are plugins."""
