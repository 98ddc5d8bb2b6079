"""Triton scripts. The kernels are found in the cache; only their options need recording."""
