"""The table of runs: filtered, sorted by any parameter or result, and paged."""
