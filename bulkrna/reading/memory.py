"""Refusing a matrix that cannot fit, before any of it is read."""

from pathlib import Path

import psutil

from bulkrna.errors import InputError

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUP = Path("/proc/self/cgroup")


def require_memory(
    source: str,
    shape: tuple[int, ...],
    value_bytes: float = 4,
    way_out: str = "keep fewer samples or genes, or ask for more memory",
) -> None:
    """Raise an `InputError` unless a matrix of this shape fits in the free memory."""
    needed, free = shape[0] * shape[1] * value_bytes, available_memory()
    if needed > free:
        raise InputError(
            f"{source}: {shape[0]:,} by {shape[1]:,} values need at least {needed / 1e9:,.1f} GB and "
            f"{free / 1e9:,.1f} GB of memory is free: {way_out}."
        )


def available_memory() -> int:
    """Return the free bytes, within the limit of a container or cluster job."""
    limits = [psutil.virtual_memory().available]
    if _OWN_CGROUP.exists():
        group = Path(_OWN_CGROUP.read_text().splitlines()[-1].partition(":/")[2])
        for folder in (group, *group.parents):
            file = _CGROUPS / folder / "memory.max"
            if file.exists() and (limit := file.read_text().strip()).isdigit():
                limits.append(int(limit) - psutil.Process().memory_info().rss)
    return min(limits)
