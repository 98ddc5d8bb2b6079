"""What a reduction leaves behind: its result, and the folder that holds it."""
