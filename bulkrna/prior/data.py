"""An endless, repeatable stream of tasks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from lightning import LightningDataModule, Trainer
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from bulkrna.prior.samples import Simulator, Source
from bulkrna.prior.tasks import Prior, Tasks

_TRAINING, _VALIDATION = 0, 1


class SyntheticTasks(LightningDataModule):
    """Batches of tasks, for whichever of regression and classification the network does.

    A batch depends only on the seed and its number, so processes never share one, workers change
    nothing, and a resumed run goes on with the batches it would have had.

    Args:
        prior: The distribution of tasks.
        source: Where rows come from. By default they are simulated.
        epoch_batches: Batches between validations, over all processes.
        validation_batches: Batches, the same each time, that choose the checkpoint.
        seed: Seeds both streams.
        num_workers: Processes that draw batches. A GPU needs several to keep it busy.
    """

    def __init__(
        self,
        prior: Prior = Prior(),  # noqa: B008 (frozen, and a default here shows its fields in --help)
        source: Source | None = None,
        epoch_batches: int = 1000,
        validation_batches: int = 80,
        seed: int = 0,
        num_workers: int = 0,
    ) -> None:
        super().__init__()
        self.prior, self.source, self.seed = prior, source or Simulator(), seed
        self.epoch_batches, self.validation_batches = epoch_batches, validation_batches
        self.num_workers = num_workers

    def train_dataloader(self) -> DataLoader[Tasks]:
        assert self.trainer is not None
        batches = self._batches(_TRAINING, self.epoch_batches)
        sampler = _NextNumbers(batches, self.trainer)
        return _ResumableLoader(batches, batch_size=None, sampler=sampler, num_workers=self.num_workers)

    def val_dataloader(self) -> DataLoader[Tasks]:
        batches = self._batches(_VALIDATION, self.validation_batches)
        return DataLoader(batches, batch_size=None, num_workers=self.num_workers)

    def _batches(self, stream: int, length: int) -> "_Batches":
        assert self.trainer is not None
        module: Any = self.trainer.lightning_module
        return _Batches(self.prior, self.source, module.network.task, (self.seed, stream), length)


@dataclass
class _Batches(Dataset[Tasks]):
    prior: Prior
    source: Source
    task: str
    seeds: tuple[int, int]
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: int) -> Tasks:
        return self.prior.draw(np.random.default_rng([*self.seeds, number]), self.source, self.task)


class _ResumableLoader(DataLoader[Tasks]):
    """Tells Lightning that resuming within an epoch is safe. The step count is all the state it needs."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


class _NextNumbers(DistributedSampler[int]):
    """This process's share of the batches that follow the steps taken so far."""

    def __init__(self, batches: _Batches, trainer: Trainer) -> None:
        super().__init__(batches, trainer.world_size, trainer.global_rank, shuffle=False)
        self.trainer = trainer

    def __iter__(self) -> Iterator[int]:
        # Counted in steps, because Lightning's count of epochs can skip one when it resumes.
        first = self.trainer.global_step * self.trainer.accumulate_grad_batches * self.num_replicas
        yield from range(first + self.rank, first + self.total_size, self.num_replicas)
