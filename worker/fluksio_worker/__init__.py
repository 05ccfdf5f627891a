"""What runs on the machine that executes node code. It imports nothing of the engine."""
