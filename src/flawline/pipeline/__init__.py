"""The stage graph, the eight stages and the runner that executes them."""
