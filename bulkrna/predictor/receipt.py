"""A hidden file beside predictions that says which models made them, since their columns do not."""

import hashlib
import io
import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bulkrna.files import check_output, sha256_of, starts_with, write_csv, write_text
from bulkrna.predictor.card import ModelCard
from bulkrna.predictor.model import Model

_HEADING = "bulkrna predictions"
# Options add these to the same predictions.
_OPTIONAL_COLUMNS = {"why", "acceleration"}

is_receipt = starts_with(_HEADING)


def receipt_of(out: Path) -> Path:
    return out.with_name(f".{out.name}.receipt")


def write_predictions(out: Path, table: pd.DataFrame, models: Sequence[Model]) -> None:
    """Write the table and its receipt."""
    write_csv(out, table)
    write_text(receipt_of(out), _first_line(out) + _model_lines(models))


def check_same_models(out: Path, table: pd.DataFrame, models: Sequence[Model]) -> None:
    """Refuse to replace predictions that have other columns, or that other models may have made."""

    def is_same_job(path: Path) -> bool:
        if set(pd.read_csv(path, nrows=0, encoding_errors="replace")) - _OPTIONAL_COLUMNS != set(table):
            return False
        receipt = receipt_of(path).read_text("utf-8") if receipt_of(path).exists() else ""
        if receipt.startswith(first_line := _first_line(path)):
            return receipt == first_line + _model_lines(models)
        # The file was moved or edited, or an earlier release wrote it. Equal answers lose nothing.
        earlier = pd.read_csv(path, dtype=str, usecols=list(table), encoding_errors="replace")
        return earlier.equals(pd.read_csv(io.StringIO(table.to_csv(index=False)), dtype=str))

    targets = ", ".join(model.card.target for model in models)
    check_output(out, [], False, f"known to be from this model of {targets}", is_same_job)


def _first_line(out: Path) -> str:
    return f"{_HEADING} {sha256_of(out)}\n"


def _model_lines(models: Sequence[Model]) -> str:
    return "".join(f"{_fingerprint(model.card)}\n" for model in models)


def _fingerprint(card: ModelCard) -> str:
    """Hash what a model keeps when it is saved, moved or fitted again in the same way."""
    # The scores differ with the training data and with nearly every option.
    scores = {key: value for key, value in card.scores.items() if key != "seconds"}
    facts = [card.target, card.method, card.positive, card.threshold, card.samples, card.adapted_on, scores]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
