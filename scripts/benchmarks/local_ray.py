"""A Ray on this machine that talks to nothing else, for the benchmark and the tests."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from unittest.mock import patch


@contextmanager
def local_ray(cpus: int) -> Iterator[None]:
    """Enter it before `ray` is imported, which is when Ray reads its environment."""
    # Despite its name, the second keeps Ray on loopback on Linux too.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    import ray
    from ray._private.node import Node

    # Even with the dashboard and the statistics off, this server asks the clouds' metadata
    # addresses where it is running. Ray Data does not need it.
    with TemporaryDirectory() as folder, patch.object(Node, "start_api_server"):
        ray.init(
            "local",
            num_cpus=cpus,
            include_dashboard=False,
            object_store_memory=2**30,
            log_to_driver=False,
            _temp_dir=folder,
        )
        try:
            yield
        finally:
            ray.shutdown()
