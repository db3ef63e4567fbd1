"""A differential fuzzer: random programs must compute the same bits with and without the plugin."""
