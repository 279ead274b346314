"""Starting pretraining from existing weights, and exporting its result for `--weights`."""

import logging
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from tabpfn.checkpoint import save_as_safetensors

from bulkrna.cohort.provenance import Provenance
from bulkrna.errors import InputError
from bulkrna.files import atomic_path
from bulkrna.heads.tabflex import tabflex_weights
from bulkrna.weights import read_weights, resolve_weights

logger = logging.getLogger(__name__)


class ExportWeights(Callback):
    """End by writing the network, as tensors, to weights/ in the run's folder, with whom it saw."""

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.is_global_zero or trainer.fast_dev_run:  # type: ignore[attr-defined]
            return
        network: Any = pl_module.network
        path = Path(trainer.default_root_dir, "weights", f"{network.name}.safetensors")
        checkpoint = network.checkpoint()
        if (seen := _provenance(trainer)).samples:
            checkpoint["bulkrna"]["provenance"] = seen.state()
        with atomic_path(path) as scratch:
            save_as_safetensors(checkpoint, scratch)
        logger.info("Saved %s.", path)


class StartFrom(Callback):
    """Continue pretraining from exported weights of the same size. A resumed run keeps its own.

    Args:
        path: `bundled`, or weights that `ExportWeights` wrote.
    """

    def __init__(self, path: str = "bundled") -> None:
        self.path, self.provenance = path, Provenance()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        network: Any = pl_module.network
        weights = (tabflex_weights if network.name == "tabflex" else resolve_weights)(self.path)
        state = read_weights(weights.path_for(network.task))["state_dict"]
        self.provenance = weights.provenance()
        try:
            getattr(network, "model", network).load_state_dict(state)
        except RuntimeError as error:
            raise InputError(
                f"The weights {self.path} are of another size or architecture than the network: give the "
                "network the settings that they were trained with."
            ) from error


def _provenance(trainer: Any) -> Provenance:
    """Join whom the source of rows holds with whom the starting weights had seen."""
    holders: list[Any] = [getattr(trainer.datamodule, "source", None), *trainer.callbacks]
    return reduce(
        or_, (holder.provenance for holder in holders if hasattr(holder, "provenance")), Provenance()
    )
