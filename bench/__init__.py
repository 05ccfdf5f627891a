"""Time this engine beside fluksio 0.1.6 and Kedro. Run it with `python -m bench`."""
