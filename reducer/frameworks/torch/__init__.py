"""PyTorch: recording what a script exports or compiles, and the result as a plain script."""
