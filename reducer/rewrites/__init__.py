"""Changes that keep what a program computes, and may get it past a compiler's bug."""
