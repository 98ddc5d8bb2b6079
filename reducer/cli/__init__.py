"""The `reduce` command: a thin layer over the Python API."""

import gc


def main() -> None:
    from reducer.cli.app import app

    # Programs are millions of objects without cycles, which the collector need not visit so often.
    gc.set_threshold(100_000, 20, 100)
    app(prog_name="reduce")
