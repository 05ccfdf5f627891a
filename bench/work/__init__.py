"""The measurements. Each takes a side, checks what it timed, and returns one figure."""
