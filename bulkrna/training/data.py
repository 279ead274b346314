"""The DataModule that every encoder trains on."""

import hashlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from anndata import AnnData
from lightning import LightningDataModule
from torch import Tensor

from bulkrna.cohort.donors.inference import FoundDonors, infer_donors, named_donors
from bulkrna.cohort.matrix import dense
from bulkrna.cohort.metadata import role_labels
from bulkrna.cohort.provenance import Provenance
from bulkrna.errors import InputError
from bulkrna.features.normaliser import Normaliser
from bulkrna.modules.base import EncoderModule, check_share
from bulkrna.modules.batch import AnyBatch, batch_of
from bulkrna.options import TargetOptions
from bulkrna.tasks import Target, read_target
from bulkrna.training.batches import Batches
from bulkrna.training.corpus import Corpus
from bulkrna.training.parts import assign_parts, excluded_samples
from bulkrna.training.scaling import ScaledCorpus, fit_normaliser
from bulkrna.training.united import UnitedCorpus, open_united

logger = logging.getLogger(__name__)


class AnnDataModule(LightningDataModule):
    """Split a cohort by donor, normalise it by its training part, and serve batches.

    A batch is `(x_ng, row_n)`: normalised values, and the samples' positions. If some values were not
    measured, a third tensor marks those that were. Any LightningModule can train on these.

    Args:
        path: An AnnData, or files and folders that `bulkrna evaluate` reads. Matrices are united.
        target: A column to score the frozen encoder on. Pretraining never reads it.
        task: The kind of target, as for `bulkrna evaluate`; by default it follows from the target.
        samples: A sample sheet, if the matrix has none.
        unit: The unit of the values, if the file does not say.
        layer: The AnnData layer that holds the values.
        group: The column that names donors, or "none". By default it is found.
        exclude: Cohorts whose samples and donors must not be trained on.
        n_genes: Keep this many of the most variable genes; null keeps all that are expressed.
        batch_size: Samples per step and process.
        validation_share: The share of training donors used for early stopping.
        held_out_share: Given a target, the share of labelled donors kept for its score alone.
        stream: Leave the values on disk (h5ad or zarr). By default, if they exceed 2 GB.
        seed: Seeds the split and the order of batches.
        event: If the target is a time to an event, the column that says who had it.
        event_value: The values of that column that mean the event, if that is not plain.

    Attributes:
        part: For each sample, one of `PARTS`.
        normaliser: An `EncoderModule`'s, or else one of its own. It names the genes served.
    """

    def __init__(
        self,
        path: str | list[str] | Path | AnnData | None = None,
        target: str | None = None,
        task: str | None = None,
        samples: str | None = None,
        unit: str | None = None,
        layer: str | None = None,
        group: str | None = None,
        exclude: str | list[str] | None = None,
        n_genes: int | None = 10_000,
        batch_size: int = 64,
        validation_share: float = 0.1,
        held_out_share: float = 0.2,
        stream: bool | None = None,
        seed: int = 0,
        event: str | None = None,
        event_value: str | int | None = None,
    ) -> None:
        super().__init__()
        if batch_size < 2 or (n_genes is not None and n_genes < 1):
            raise InputError(
                f"Need batch_size of 2 or more and n_genes above 0, not {batch_size}, {n_genes}."
            )
        self._path, self._stream = path, stream
        self._reading = {"samples": samples, "unit": unit, "layer": layer}
        self._target, self.group = target, group
        self._labels: dict[str, Any] = {"task": task, "event": event, "event_value": event_value}
        self.exclude = [exclude] if isinstance(exclude, str) else exclude or []
        self.n_genes, self.batch_size, self.seed = n_genes, batch_size, seed
        self.validation_share = check_share("validation_share", validation_share, allow_zero=False)
        self.held_out_share = check_share("held_out_share", held_out_share, allow_zero=False)
        self.target: Target | None = None
        self.normaliser: Any = None
        self._scaled: ScaledCorpus | None = None
        self._resident_ng: Tensor | None = None
        self._fingerprint = ""

    def use(self, adata: AnnData, groups: Any = None) -> Self:
        """Serve a cohort that is in memory. `groups` gives its donors in place of a column."""
        self.corpus = UnitedCorpus({"": Corpus.of(adata)})
        self._split(groups)
        return self

    def rows(self, *parts: str) -> np.ndarray:
        """Return the positions of the samples in some of `PARTS`."""
        return np.flatnonzero(self.part.isin(parts))

    def blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the normalised values of some rows, a bounded number at a time."""
        return (np.nan_to_num(self._table().read(chunk), copy=False) for chunk in self.corpus.chunks(rows))

    def setup(self, stage: str) -> None:
        if not hasattr(self, "corpus"):
            self.corpus = open_united([] if self._path is None else self._path, self._stream, **self._reading)
        module = self._encoder_module()
        if not hasattr(self, "part") and (stage != "predict" or module is None):
            self._describe(self._split())
        if module is None and self.normaliser is None:
            self.normaliser = fit_normaliser(
                Normaliser(n_genes=self.n_genes), self.corpus, self.rows("train")
            )
        if stage == "fit":
            self._fingerprint = self._hash()
            if module is not None:
                self._introduce(module)

    def train_dataloader(self) -> Batches:
        self._show_corpus()
        return self._batches(self.rows("train"), seed=self.seed)

    def val_dataloader(self) -> Batches:
        self._show_corpus()
        return self._batches(self.rows("validation"))

    def predict_dataloader(self) -> Batches:
        """Serve every sample, in order."""
        return self._batches(np.arange(self.corpus.sheet.n_obs), every_row=True)

    def state_dict(self) -> dict[str, Any]:
        return {"fingerprint": self._fingerprint}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self._fingerprint and state_dict != self.state_dict():  # only training has one
            raise InputError(
                "The checkpoint to resume was trained on other samples or values than these: restore the "
                "data, or start afresh in a new --trainer.default_root_dir."
            )

    def _split(self, groups: Any = None) -> FoundDonors:
        sheet = self.corpus.sheet
        donors = named_donors(sheet, self.group)
        if self._target is not None:
            self.target = read_target(sheet.obs, self._target, TargetOptions(**self._labels))
            if (whole := self.corpus.in_memory()) is not None:  # a score must not rest on hidden repeats
                donors = infer_donors(whole, self.target.columns, self.group)
        donor_n = donors.codes if groups is None else pd.factorize(np.asarray(groups))[0]
        excluded_n = excluded_samples(sheet, self.exclude, self.group)
        self.part = assign_parts(
            donor_n, excluded_n, self.target, self.held_out_share, self.validation_share, self.seed
        )
        return donors

    def _describe(self, donors: FoundDonors) -> None:
        if self.trainer is None or self.trainer.is_global_zero:
            grouping = (
                f"{donors.count} donors, by {' and '.join(donors.columns) or 'their names or likeness'}"
            )
            sizes = ", ".join(f"{n} {part}" for part, n in self.part.value_counts().items() if n)
            logger.info("Samples: %s (%s).", sizes, grouping if donors.known else "no donor column found")

    def _encoder_module(self) -> EncoderModule | None:
        module = None if self.trainer is None else self.trainer.lightning_module
        return module if isinstance(module, EncoderModule) else None

    def _hash(self) -> str:
        sheet = self.corpus.sheet
        names = [list(sheet.obs_names), list(sheet.var_names), self.part.codes.tolist()]
        digest = hashlib.sha256(json.dumps(names).encode())
        for chunk in self.corpus.chunks(np.r_[self.rows("train"), self.rows("validation")]):
            for _, _, piece in self.corpus.pieces(chunk):
                digest.update(np.ascontiguousarray(dense(piece.X)).data)
        return digest.hexdigest()

    def _introduce(self, module: EncoderModule) -> None:
        """Give a new module its normaliser and networks, and record whom it is about to see."""
        sheet = self.corpus.sheet
        if module.normaliser is None:
            module.normaliser = fit_normaliser(
                module.new_normaliser(self.n_genes), self.corpus, self.rows("train")
            )
        if not module.is_built:
            module.prepare(self._in_chunks("train"), self._in_chunks("validation"))
            module.build_for(module.n_genes)
        module.provenance |= Provenance.of(sheet[self.rows("train", "validation")], self.group)

    def _show_corpus(self) -> None:
        if (module := self._encoder_module()) is not None and not module.observed:
            study_n, studies = pd.factorize(
                role_labels(self.corpus.sheet.obs, "study"), use_na_sentinel=False
            )
            module.observe(self._in_chunks("train"), torch.from_numpy(study_n) if len(studies) > 1 else None)

    def _table(self) -> ScaledCorpus:
        """Normalise as late as possible, since a checkpoint may bring the module's normaliser."""
        if (module := self._encoder_module()) is not None:
            self.normaliser = module.normaliser
        if self.normaliser is None:
            raise InputError(
                "There are no genes to serve yet: fit the module on an AnnDataModule, or load it."
            )
        if self._scaled is None or self._scaled.normaliser is not self.normaliser:
            every = np.arange(self.corpus.sheet.n_obs)
            training = self.rows("train") if hasattr(self, "part") else every
            self._scaled, self._resident_ng = ScaledCorpus(self.corpus, self.normaliser, training), None
            if not self.corpus.streamed:
                x_ng = np.concatenate([self._scaled.read(chunk) for chunk in self.corpus.chunks(every)])
                self._resident_ng = torch.from_numpy(x_ng)
        return self._scaled

    def _in_chunks(self, part: str) -> Iterator[AnyBatch]:
        for rows in self.corpus.chunks(self.rows(part)):
            yield batch_of(self._fetch(rows).cpu(), torch.from_numpy(rows))

    def _batches(self, rows: np.ndarray, seed: int | None = None, every_row: bool = False) -> Batches:
        self._table()
        if self._resident_ng is not None and self.trainer is not None:
            self._resident_ng = self._resident_ng.to(self.trainer.strategy.root_device)
        return Batches(
            rows, self._fetch, self.batch_size, self.trainer, seed, self.corpus.streamed, every_row
        )

    def _fetch(self, rows: np.ndarray) -> Tensor:
        table = self._table()
        if self._resident_ng is None:
            return torch.from_numpy(table.read(rows))
        return self._resident_ng.index_select(0, torch.from_numpy(rows).to(self._resident_ng.device))
