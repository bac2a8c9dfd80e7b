"""The `cascabel` command."""

import atexit
import gc

from cascabel_metric.cli.command import app

__all__ = ["app", "main"]


def main() -> None:
    # Searching all that is imported for cycles, again and again and on exit, outlasts a report.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="cascabel")
