"""Whether the result shows the bug of the user's model, and not one that reducing made."""
