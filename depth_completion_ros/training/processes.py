"""The processes that `torchrun` starts for one training. Without it, there is one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from depth_completion_ros.errors import InputError
from depth_completion_ros.networks.published import torch_device

T = TypeVar("T")


def count() -> int:
    """How many share each batch."""
    return distributed.get_world_size() if _joined() else 1


def is_first() -> bool:
    """Whether this is the one that validates, writes and reports."""
    return int(os.environ.get("RANK", 0)) == 0 or not _launched()


@contextmanager
def joined(device: str) -> Iterator[torch.device]:
    """Meet the others, if any, and give this one's device for a value of the setting `device`."""
    where = torch_device(device)
    if not _launched():
        yield where
        return
    if where.type == "cuda":
        if where.index is not None:
            raise InputError(
                f"under torchrun each process takes its own GPU; use cuda, not {device}"
            )
        where = torch_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
        torch.cuda.set_device(where)
    # The others wait while the first validates.
    backend = "nccl" if where.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=timedelta(hours=2))
    try:
        yield where
    finally:
        distributed.destroy_process_group()


def slots(batch: int) -> range:
    """This process's crops of each batch."""
    if batch % count():
        raise InputError(f"a batch of {batch} cannot be shared evenly by {count()} processes")
    size, rank = batch // count(), distributed.get_rank() if _joined() else 0
    return range(rank * size, (rank + 1) * size)


def from_first(make: Callable[[], T]) -> T:
    """What `make` returns in the first process, which alone calls it."""
    box: list[Any] = [make() if is_first() else None]
    if _joined():
        distributed.broadcast_object_list(box)
    return box[0]


def gather(values: Tensor) -> Tensor:
    """Every process's vector, end to end."""
    if not _joined():
        return values
    parts = [torch.empty_like(values) for _ in range(count())]
    distributed.all_gather(parts, values)
    return torch.cat(parts)


def _launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def _joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()
