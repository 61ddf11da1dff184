"""All parallel work goes through `submit`: in this process, or on the Ray cluster that `cluster` joined."""

import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mammo_export.workspace.errors import ExportError
from mammo_infer.domain.errors import MammoError, MissingExtraError, UsageError

_RETRIES = 3


@contextmanager
def cluster(address: str | None, folder: Path) -> Iterator[None]:
    """Join a running cluster, all of whose nodes must see `folder`."""
    if address is None:
        yield
        return
    if not find_spec("ray"):
        raise MissingExtraError("--ray", "ray")
    _check_reachable(address)
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, ray.exceptions.RayError) as error:  # a missing token is one
        raise UsageError(f"can't join the Ray cluster at {address}: {error}") from error
    try:
        sees = ray.remote(num_cpus=0)(lambda: folder.is_dir())
        for node in _nodes():
            if not ray.get(
                sees.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)).remote()
            ):
                raise UsageError(f"the Ray node {node['NodeManagerAddress']} can't see {folder}; use a shared disk")
        yield
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would go on trying for a quarter of an hour."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError) as error:
        raise UsageError(f"no Ray cluster at {address}; give its head's HOST:PORT, or `auto`") from error


def on_ray() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def idle_cores() -> int:
    """Besides the one for the next piece of work. A stage lends its own while it waits."""
    if not on_ray():
        return 0
    import ray

    own = ray.get_runtime_context().get_assigned_resources()
    return max(int(ray.available_resources().get("CPU", 0) + own.get("CPU", 0)) - 1, 0)


def submit(work: Callable[[], Any], among: int | None = None) -> "Future[Any]":
    """With `among`, the work is a stage: it gets a process of its own, a GPU if there is one, and one of that many
    equal shares of the cores. Without, it gets one core. If its worker dies, it starts again on another."""
    if not on_ray():
        done: Future[Any] = Future()
        done.set_result(work())
        return done
    import ray

    cores = 1
    options: dict[str, Any] = {}
    if among:
        total = ray.cluster_resources()
        smallest = min(cores for node in _nodes() if (cores := node["Resources"].get("CPU")))
        cores = int(max(min(total["CPU"] // min(among, total.get("GPU", among)), smallest), 1))
        options = {"max_calls": 1, "num_gpus": min(total.get("GPU", 0), 1)}
    task = ray.remote(num_cpus=cores, max_retries=_RETRIES, **options)(_on_worker)
    future: Future[Any] = task.remote(work, cores).future()
    return future


def result_of(future: "Future[Any]") -> Any:
    if not on_ray():
        return future.result()
    import ray

    try:  # only Ray's own wait frees the caller's cores, which the work may need
        result = ray.get(future.object_ref)  # type: ignore[attr-defined]
    except ray.exceptions.RayError as error:
        raise ExportError(f"work on the Ray cluster failed; the same command resumes it: {error}") from error
    if isinstance(result, Exception):
        raise result
    return result


def _on_worker(work: Callable[[], Any], cores: int) -> Any:
    for name in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
        os.environ.setdefault(name, str(cores))
    try:
        return work()
    except (MammoError, OSError) as error:  # as a value, since Ray would wrap the message in a traceback
        return error


def _nodes() -> list[dict[str, Any]]:
    return [node for node in sys.modules["ray"].nodes() if node["Alive"]]
