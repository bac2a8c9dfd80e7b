"""What one visitor may ask of the server, and what its owner sets."""

import os
from pathlib import Path

MEGABYTES = 5
"""Of all files together."""
FILES = 500
SYSTEMS = 6
SECONDS = int(os.environ.get("CASCABEL_SECONDS", "120"))
MEMORY_GIGABYTES = 4
STRESS_SENTENCES = 200
STRESS_TOKENS = 5_000
EDITED_WORDS = 40
JOBS_AT_ONCE = 2

_NAMES = os.environ.get("CASCABEL_MODELS", "dslim/bert-base-NER").split(",")
MODELS = {
    name: str(Path(name).resolve()) if Path(name).is_dir() else name
    for name in filter(None, map(str.strip, _NAMES))
}
"""Each name that visitors choose from, and what to load for it from any working directory."""


class Refusal(ValueError):
    """Its message is for the visitor."""
