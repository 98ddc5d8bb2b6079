"""JAX: recording what a script runs, and the result as a plain script."""
