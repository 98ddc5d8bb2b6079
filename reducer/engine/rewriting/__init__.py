"""Gets the whole model past its bugs by rewriting it."""
