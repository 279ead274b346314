"""The frozen-encoder callback: export embeddings, and score them with TabPFN on held-out donors."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.distributed as dist
from lightning import Callback, Trainer
from lightning.pytorch.loggers import WandbLogger

from bulkrna.files import atomic_path, write_csv
from bulkrna.training.checkpoints import BEST, checkpoint_weights
from bulkrna.training.data import AnnDataModule
from bulkrna.training.embedding_plot import embedding_plot
from bulkrna.training.embeddings_file import Origin, read_rows, write_embeddings
from bulkrna.training.held_out import HeldOutStage
from bulkrna.training.progress import log_now
from bulkrna.training.run_folder import EMBEDDINGS, PLOT, SCORES

logger = logging.getLogger(__name__)

_MOST_POINTS = 2000


class FrozenEncoderExport(Callback):
    """Write embeddings.h5ad and embedding.png from the best weights and, given a target, scores.csv.

    The scores go straight to the loggers, so that no callback can select weights by them.

    Args:
        enabled: Set to false to train without exporting or scoring.
        every_n_epochs: Also score the current weights this often; 0 scores at the end only.
        weights: TabPFN's weights: bundled, v2, a later version, or a path.
    """

    def __init__(self, enabled: bool = True, every_n_epochs: int = 25, weights: str | None = None) -> None:
        self.enabled, self.every_n_epochs, self.weights = enabled, every_n_epochs, weights

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        self._data: AnnDataModule = trainer.datamodule  # type: ignore[attr-defined]
        self._stage = None if self._data.target is None else HeldOutStage(self._data, self.weights)
        if self._stage:
            self._stage.check(pl_module.embed_array(next(self._data.blocks(self._stage.rows[:1]))).shape[1])

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self._stage and self.every_n_epochs and (trainer.current_epoch + 1) % self.every_n_epochs == 0:
            z_nd = np.concatenate(list(self._embedded(trainer, pl_module, self._stage.rows)))
            if trainer.is_global_zero:
                log_now(trainer, self._stage.score(z_nd), f"tabpfn_{self._stage.weights.name}/")

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        # Lightning has moved it to the CPU by now, and a loaded checkpoint computes in float32.
        pl_module.to(trainer.strategy.root_device, torch.float32)
        blocks = self._embedded(trainer, pl_module, np.arange(len(self._data.part)))
        if trainer.is_global_zero:
            path = Path(trainer.default_root_dir, EMBEDDINGS)
            origin = self._write(path, pl_module, blocks)
            self._plot(trainer, path, origin)
            self._score(trainer, path, origin)
        else:
            for _ in blocks:
                pass
        pl_module.cpu()
        trainer.strategy.barrier()

    def _embedded(self, trainer: Trainer, module: Any, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the rows' embeddings in order. Each process embeds its own slice of every block."""
        for chunk in self._data.corpus.chunks(rows):
            mine = np.array_split(chunk, trainer.world_size)[trainer.global_rank]
            parts = [module.embed_array(x_ng) for x_ng in self._data.blocks(mine)]
            if trainer.world_size > 1:
                everyone: list[Any] = [None] * trainer.world_size
                dist.all_gather_object(everyone, parts)
                parts = [part for theirs in everyone for part in theirs]
            yield np.concatenate(parts)

    def _write(self, path: Path, module: Any, blocks: Iterator[np.ndarray]) -> Origin:
        sheet = self._data.corpus.sheet.copy()
        sheet.obs["pretraining_part"] = self._data.part.remove_unused_categories()
        label = checkpoint_weights(path.parent / BEST)
        origin = Origin(module.name, label.name, label.sha256, module.provenance, module.provenance_complete)
        write_embeddings(path, sheet, blocks, origin)
        logger.info("Wrote %s, with obsm[%r].", path, f"X_{module.name}")
        return origin

    def _plot(self, trainer: Trainer, path: Path, origin: Origin) -> None:
        rows = self._stage.rows if self._stage else np.arange(len(self._data.part))
        step = -(-len(rows) // _MOST_POINTS)
        colour = None
        if stage := self._stage:
            colour = pd.Series(stage.target.task.colouring(stage.y)[::step], name=stage.target.name)
        figure = embedding_plot(read_rows(path, origin, rows[::step]), colour, f"X_{origin.name}")
        with atomic_path(path.with_name(PLOT)) as scratch:
            figure.savefig(scratch, dpi=120)
        for tracker in trainer.loggers:
            if isinstance(tracker, WandbLogger):
                tracker.log_image("embedding", [str(path.with_name(PLOT))], step=trainer.global_step)

    def _score(self, trainer: Trainer, path: Path, origin: Origin) -> None:
        if (stage := self._stage) is None:
            return
        scores = stage.score(read_rows(path, origin, stage.rows))
        log_now(trainer, scores, f"tabpfn_{stage.weights.name}/final_")
        row = {"method": f"{origin.name}_tabpfn", "target": stage.target.name, **scores}
        row |= {"n_held_out": stage.held_out.sum(), "weights": stage.weights.name}
        row |= {"weights_sha256": stage.weights.sha256, "encoder_sha256": origin.sha256}
        write_csv(path.with_name(SCORES), pd.DataFrame([row]))
        logger.info(
            "TabPFN (%s weights) on %d samples of held-out donors%s: %s.",
            stage.weights.name,
            row["n_held_out"],
            ", simulated" if self._data.corpus.sheet.uns.get("simulated") else "",
            ", ".join(f"{metric} {value:.3f}" for metric, value in scores.items()),
        )
