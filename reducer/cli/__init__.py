"""The `reduce` command: a thin layer over the Python API."""


def main() -> None:
    from reducer.cli.app import app

    app(prog_name="reduce")
