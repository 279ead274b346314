"""The `bulkrna` command as a process of its own."""

import gc
import os
import sys

from bulkrna.commands import main

# The libraries make a million objects that live until the end. Searching those for cycles, while they are
# imported and again on the way out, costs a second or more.
_YOUNG_COLLECTIONS_PER_FULL_ONE = 1000


def run() -> int:
    gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS_PER_FULL_ONE)
    # NumPy and SciPy each have their own threads, which by default spin while the others need the cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # anndata imports Dask if it can find it, which takes half a second. `dask_cluster` brings it back.
    sys.modules.setdefault("dask", None)  # type: ignore[arg-type]
    code = main()
    gc.freeze()
    return code


if __name__ == "__main__":
    raise SystemExit(run())
