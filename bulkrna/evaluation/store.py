"""The output folder of a run: its record, and the finished folds that let it resume."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from bulkrna.errors import InputError, some
from bulkrna.files import atomic_path, is_among, write_text
from bulkrna.report.files import ReportFiles

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2
CONFIG = "config.yaml"
_SCORED = "is scored"
RESULTS = (
    "predictions.csv",
    "details.csv",
    "scores.csv",
    "scores_by_group.csv",
    "acceleration.csv",
    "report.html",
)


@dataclass(frozen=True)
class FoldPredictions:
    """One method's `predict_table`s in one fold, indexed by position among the scored or unscored samples."""

    scored: pd.DataFrame
    unscored: pd.DataFrame
    seconds: float


class RunStore:
    """Claims a folder for one run.

    The same run may come back to it, with more methods if wanted. Any other is refused, unless
    `overwrite` is set.

    Args:
        config: The resolved settings. Under `record`, `identity` and `estimators` define the run.
        inputs: The files that the run reads. None is ever replaced.
    """

    def __init__(
        self, folder: str | Path, config: dict[str, Any], overwrite: bool = False, inputs: Sequence[str] = ()
    ) -> None:
        self.folder = Path(folder)
        outputs = [self.folder / name for name in RESULTS]
        for path in (*outputs, self.folder / CONFIG):
            if is_among(path, inputs):
                raise InputError(
                    f"{path} is an input, which the results would replace: choose another --out."
                )
        if overwrite:
            ReportFiles.inside(folder).remove(inputs)
            for path in [*self.folder.glob("folds/*.parquet"), *outputs]:
                path.unlink(missing_ok=True)
        elif conflict := self._conflict(config["record"]):
            raise InputError(f"{self.folder} holds {conflict}: choose another --out, or pass --overwrite.")
        write_text(self.folder / CONFIG, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    def finished_folds(self, method: str) -> dict[int, FoldPredictions]:
        folds = {}
        for path in self.folder.glob(f"folds/{_key(method)}-*.parquet"):
            try:
                table = pd.read_parquet(path)
                is_scored = table.pop(_SCORED)
                predictions = FoldPredictions(table[is_scored], table[~is_scored], table.attrs["seconds"])
                folds[int(path.stem.rpartition("-")[2])] = predictions
            except (OSError, ValueError, KeyError):
                logger.warning("%s is damaged, so that fold of %s is run again.", path, method)
        return folds

    def save_fold(self, method: str, index: int, fold: FoldPredictions) -> None:
        parts = {True: fold.scored, False: fold.unscored}
        table = pd.concat(part.assign(**{_SCORED: flag}) for flag, part in parts.items() if len(part))
        table.attrs["seconds"] = fold.seconds
        with atomic_path(self.folder / "folds" / f"{_key(method)}-{index}.parquet") as scratch:
            table.to_parquet(scratch)

    def _conflict(self, record: dict[str, Any]) -> str | None:
        if not (self.folder / CONFIG).exists():
            found = [name for name in (*RESULTS, "folds") if (self.folder / name).exists()]
            return f"{some(found)} of an unknown run" if found else None
        try:
            earlier = yaml.safe_load((self.folder / CONFIG).read_bytes())["record"]
            if earlier["format_version"] > FORMAT_VERSION:
                return "a run of a newer bulkrna"
            identity, estimators = dict(earlier["identity"]), dict(earlier["estimators"])
        except (yaml.YAMLError, KeyError, TypeError):
            return f"a {CONFIG} that is not the record of a run"
        if changed := [key for key, value in record["identity"].items() if identity.get(key) != value]:
            return f"a different run (its {', '.join(changed)} differed)"
        # A method without a finished fold has nothing to lose, so it may be corrected or dropped.
        changed = [
            name
            for name, digest in estimators.items()
            if record["estimators"].get(name) != digest and any(self.folder.glob(f"folds/{_key(name)}-*"))
        ]
        return f"results of {some(changed)}, which this run lacks or sets up differently" if changed else None


def _key(name: str) -> str:
    # Users choose method names, which need not be safe in a path.
    return hashlib.sha256(name.encode()).hexdigest()[:12]
