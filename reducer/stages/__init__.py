"""One reduction from start to end. `run.py` lists the stages."""
