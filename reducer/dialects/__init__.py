"""All that is known of particular ops, as tables."""
