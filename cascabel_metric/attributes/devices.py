"""Where torch runs."""

from typing import Any

import torch

from cascabel_metric.core.errors import InputError, Remedy, shown


def usable_device(device: Any) -> torch.device:
    """By default a GPU, where there is one."""
    if device is None:
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    try:
        return torch.empty(0, device=device).device  # 'cuda' becomes 'cuda:0'
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(
            f"The device {shown(device)} cannot be used: {str(error).splitlines()[0].rstrip('.')}.",
            Remedy("To run without it", "device", "cpu"),
        ) from None
