"""The `cascabel` command."""

from cascabel_metric.cli.command import app

__all__ = ["app", "main"]


def main() -> None:
    app(prog_name="cascabel")
