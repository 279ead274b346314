"""The models of several targets, which are saved in one file and predict together."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd
from anndata import AnnData

from bulkrna.keywords import Options
from bulkrna.predictor.storage import check_model_output, write_model_file
from bulkrna.tables import by_target

if TYPE_CHECKING:
    from bulkrna.evaluation.several import Evaluations
    from bulkrna.predictor.model import Model

AnyOptions = TypeVar("AnyOptions", bound=Options)
# Under this key, each of a file's three sections lists the sections of its models.
EACH_MODEL = "models"


class Models(dict[str, "Model"]):
    """Each target's `Model`, by its name. The tables join theirs, with a first column `target`."""

    @property
    def genes(self) -> pd.DataFrame:
        return by_target({target: model.genes for target, model in self.items()})

    @property
    def gene_sets(self) -> pd.DataFrame | None:
        table = by_target({target: model.gene_sets for target, model in self.items()})
        return table if len(table) else None

    @property
    def formula(self) -> str | None:
        return "\n\n".join(filter(None, (model.formula for model in self.values()))) or None

    @property
    def evaluation(self) -> "Evaluations | None":
        """The cross-validation, on models that were just fitted."""
        from bulkrna.evaluation.several import Evaluations  # predicting need not import the methods

        results = Evaluations({target: model.evaluation for target, model in self.items()})
        return None if None in results.values() else results

    def predict(self, adata: AnnData) -> pd.DataFrame:
        """Return a row per target and sample, with the columns of `Model.predict`."""
        return by_target({target: model.predict(adata) for target, model in self.items()})

    def adapt(self, data: Any, target: str | None = None, **options: Any) -> "Model | Models":
        """Return a copy that is adapted to a cohort. The arguments are those of `bulkrna.adapt`."""
        from bulkrna.predictor.adapt import adapt  # which needs this module

        return adapt(self, data, target, **options)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write all the models to one file, in which an array that they share is stored once."""
        cards, tables, parts = map(list, zip(*(model.contents() for model in self.values()), strict=True))
        about = {"target": ",".join(self), "method": cards[0]["method"], "adapted_on": cards[0]["adapted_on"]}
        check_model_output(path, [], overwrite, about["target"], about["method"], None)
        write_model_file(Path(path), about | {EACH_MODEL: cards}, {EACH_MODEL: tables}, {EACH_MODEL: parts})

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.values()))


def one_or_several(models: Iterable["Model"]) -> "Model | Models":
    several = Models((model.card.target, model) for model in models)
    return several if len(several) > 1 else next(iter(several.values()))


def options_for(model: "Model", models: Sequence["Model"], options: AnyOptions) -> AnyOptions:
    """Leave out the options that are meant for another of the models, as `--horizons` is for survival."""

    def own(each: "Model") -> set[str]:
        task = each.card.task_of_model
        return {*task.own_options, *(("compare", "reference") if task.has_residuals else ())}

    others = set().union(*map(own, models)) - own(model)
    return replace(options, **{each.name: None for each in fields(options) if each.name in others})


def each_of(model: "Model | Models") -> list["Model"]:
    return list(model.values()) if isinstance(model, Models) else [model]
