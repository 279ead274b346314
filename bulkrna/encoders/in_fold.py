"""Self-supervised pretraining as a step of a method, so that it sees a fold's training rows only."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

import bulkrna.modules
from bulkrna.cohort.matrix import as_anndata
from bulkrna.cohort.tags import CohortReader
from bulkrna.errors import InputError

if TYPE_CHECKING:
    from bulkrna.modules.base import EncoderModule


class PretrainInFold(TransformerMixin, CohortReader):
    """Pretrain an encoder on the rows given to `fit`, and embed with its best weights.

    The network and objective are those of `bulkrna train`. The defaults stop sooner,
    because a method is fitted many times.

    Args:
        objective: The name of a file in `bulkrna.modules`, such as "mgm", or an `EncoderModule` class.
        seed: Seeds the weights, the validation donors and the batches.
        n_genes: Read this many of the most variable genes; None reads all that are expressed.
        max_epochs: The most epochs.
        max_steps: Stop with the epoch that reaches this many steps; None sets no limit.
        patience: Stop after this many epochs without a better loss on a tenth of the donors.
        batch_size: Samples per step.
        options: Arguments of the objective's module, such as `{"width": 64}`.

    Attributes:
        module_: The trained module, and `normaliser_` its normaliser.
        validation_loss_: Its loss on the early-stopping donors.
    """

    def __init__(
        self,
        objective: str | type = "mgm",
        seed: int = 0,
        n_genes: int | None = None,
        max_epochs: int = 200,
        max_steps: int | None = 600,
        patience: int = 3,
        batch_size: int = 64,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.objective = objective
        self.seed = seed
        self.n_genes = n_genes
        self.max_epochs = max_epochs
        self.max_steps = max_steps
        self.patience = patience
        self.batch_size = batch_size
        self.options = options

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Pretrain on a cohort as it was read. `y` is ignored; `groups` keeps donors whole."""
        from bulkrna.networks.hardware import seeded
        from bulkrna.training.data import AnnDataModule
        from bulkrna.training.in_memory import fit_in_memory

        adata = as_anndata(X)
        data = AnnDataModule(n_genes=self.n_genes, batch_size=self.batch_size, seed=self.seed).use(
            adata, groups
        )
        with seeded(self.seed):
            module = objective_class(self.objective)(**self.options or {})
            stopping = fit_in_memory(module, data, self.max_epochs, self.max_steps, self.patience)
        self.module_, self.validation_loss_, self.n_features_in_ = module, stopping.best, adata.n_vars
        self.normaliser_ = module.normaliser
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return float32 samples by embedding width."""
        check_is_fitted(self)
        return self.module_.embed_on_best_device(self.normaliser_.transform(X))

    def module(self) -> "EncoderModule":
        """Return the trained module, as `FrozenEncoder.module` does, for fine-tuning."""
        return self.module_


def objective_class(objective: str | type) -> "type[EncoderModule]":
    """Find an objective by the name of its file, so that a new one needs no registering."""
    from bulkrna.modules.base import EncoderModule

    if not isinstance(objective, str):
        return objective
    if objective in (module.name for module in pkgutil.iter_modules(bulkrna.modules.__path__)):
        for found in vars(importlib.import_module(f"bulkrna.modules.{objective}")).values():
            is_module = isinstance(found, type) and issubclass(found, EncoderModule)
            if is_module and getattr(found, "name", None) == objective:
                return found
    raise InputError(f"No objective {objective!r}: name one in bulkrna/modules/, such as 'mgm' or 'vae'.")
