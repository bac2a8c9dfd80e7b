"""Serves the Space in a process of its own."""

import os
import re
import socket
import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def served(python, folder, **environment):
    """Gives the address that the app says it listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        environment["GRADIO_SERVER_PORT"] = str(probe.getsockname()[1])
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    options = {"cwd": folder, "env": environment, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-u", "app.py"], **options) as app:
        try:
            addresses = (re.search(r"http://\S+", line) for line in app.stdout)
            address = next(filter(None, addresses), None) or pytest.fail("The app did not start.")
            yield address[0]
        finally:
            app.kill()
