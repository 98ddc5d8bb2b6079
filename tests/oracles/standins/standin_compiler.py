"""A stand-in compiler. It runs the Python code that its input file holds."""

import sys
from pathlib import Path

source = next(word for word in sys.argv[1:] if word.endswith(".mlir") and word[0] != "-")
exec(Path(source).read_text())
