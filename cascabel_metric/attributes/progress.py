"""The progress bar of a model that trains or runs."""

from typing import Any

from tqdm.auto import tqdm


def progress_bar(name: str, total: int, unit: str, is_wanted: bool, delay: float = 1) -> Any:
    """On standard error, and only once the work has taken `delay` seconds."""
    return tqdm(
        desc=name,
        total=total,
        unit=unit,
        delay=delay,
        mininterval=0.5,
        leave=False,
        disable=not is_wanted,
    )
