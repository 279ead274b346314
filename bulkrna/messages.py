"""Showing the package's progress messages, in a terminal or a notebook."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def messages_shown() -> Iterator[None]:
    """Print messages to standard error, unless the caller has set the `bulkrna` logger's level."""
    logger = logging.getLogger("bulkrna")
    if logger.level != logging.NOTSET:
        yield
        return
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
