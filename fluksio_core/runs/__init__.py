"""The life of a run: submitted, driven, recorded and read back."""
