"""A folder of its own, since all that it holds comes onto the PYTHONPATH of the user's script."""
