"""The searches, and the one gate that accepts a candidate."""
