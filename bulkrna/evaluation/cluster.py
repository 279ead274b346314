"""Sending folds to a Dask cluster."""

import logging
import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

import joblib

from bulkrna.errors import InputError, UnavailableError

logger = logging.getLogger(__name__)


@contextmanager
def dask_cluster(address: str) -> Iterator[None]:
    """Within this block, `jobs=-1` runs folds on the workers of the scheduler at `address`.

    Workers need the same installation, with any weights at the same paths. Results are written here.
    """
    if sys.modules.get("dask") is None:  # the command hides it from other libraries
        sys.modules.pop("dask", None)
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise UnavailableError("Dask is an optional extra: pip install 'bulkrna[dask]'.") from error
    try:
        client = Client(address)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}: start one with `dask scheduler`, and give the "
            "address that it prints."
        ) from error
    with client, joblib.parallel_config(backend="dask"):
        if not (workers := client.nthreads()):
            logger.info("Waiting for a worker to join %s.", address)
            client.wait_for_workers(1)
            workers = client.nthreads()
        logger.info(
            "Running on Dask: %d workers with %d threads in all.", len(workers), sum(workers.values())
        )
        try:
            yield
        except (CancelledError, KilledWorker) as error:
            raise UnavailableError(
                f"The Dask cluster at {address} stopped before the work was done: start it and repeat the "
                "command. Folds that were written are kept."
            ) from error
