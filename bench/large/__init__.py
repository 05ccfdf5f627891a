"""Each feature on a large input, through each interface. `table` lists them."""
