"""Keeping Lightning's advice, which does not apply to our loaders, off the user's screen."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_BESIDE_THE_POINT = (
    "LightningCLI's args parameter",
    "The number of training batches",
    "GPU available but not used",
    "Precision .* is not supported by the model summary",
    r"`isinstance\(treespec, LeafSpec\)` is deprecated",
    r"Found \d+ module\(s\) in eval mode",
    r"(?s).*(JsonargparseDeprecationWarning|deprecated in v4\.)",
    "There is a wandb run already in progress",
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's tips and start-up lines. Other warnings and the progress bar still show."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        for message in _BESIDE_THE_POINT:
            warnings.filterwarnings("ignore", message)
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
