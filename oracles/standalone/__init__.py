"""Scripts that run in another process, often under the failing toolchain's Python.

They import only the standard library, that toolchain and each other.
"""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent
