"""The progress bar of a running model."""

from typing import Any

from tqdm.auto import tqdm


def progress_bar(name: str, total: int, unit: str, is_wanted: bool) -> Any:
    """On standard error, and only once the work has taken a second."""
    return tqdm(desc=name, total=total, unit=unit, delay=1, leave=False, disable=not is_wanted)
