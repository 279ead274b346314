"""The `bulkrna` command as a process of its own."""

import gc

from bulkrna.commands import main

# The libraries make a million objects that live until the end. Searching those for cycles, while they are
# imported and again on the way out, costs a second or more.
_YOUNG_COLLECTIONS_PER_FULL_ONE = 1000


def run() -> int:
    gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS_PER_FULL_ONE)
    code = main()
    gc.freeze()
    return code


if __name__ == "__main__":
    raise SystemExit(run())
