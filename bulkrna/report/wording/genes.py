"""Words for what a model's genes do."""

from typing import Any

import pandas as pd

from bulkrna.cohort.units import LINEAR_UNITS


def output_name(card: Any, of_class: str | bool) -> str:
    """Name the scale that effects add up on: for a named class, for each row's own class, or for none."""
    if not of_class:
        return card.task_of_model.predicted_name(card.target)
    name = card.positive or ("the class" if of_class is True else of_class)
    return f"the log-odds of {name}"


def formula_text(formula: Any, card: Any, genes: pd.DataFrame) -> str:
    """Write a panel's `Formula` with a line for each gene, then say how to use it."""
    linear, several = formula.unit in LINEAR_UNITS, len(formula.intercepts) > 1
    value = "log2({})" if linear else "Ct({})" if formula.unit == "ct" else "{}"
    lines = []
    for output, intercept in formula.intercepts.items():
        name = f"score {output}".strip()
        if formula.is_whole and not several:
            name = output_name(card, output).removeprefix("the ")
        lines.append(f"{name} = {intercept:.6g}")
        for gene, symbol in zip(genes["gene"], genes["symbol"], strict=True):
            coefficient = formula.coefficients.at[gene, output]
            term = f"    {'-' if coefficient < 0 else '+'} {abs(coefficient):.6g} * {value.format(gene)}"
            lines.append(term + f"  # {symbol}" * (symbol not in ("", gene)))
    notes = [f"Each gene stands for its value in {formula.unit}."]
    if formula.unit != "zscore":
        notes.append("The coefficients sum to zero, so depth cancels and no other gene is needed.")
    if linear:
        notes.append(
            "A value below the gene's `floor` times these genes' sum, such as a zero, counts as that."
        )
    if not formula.is_whole:
        notes.append("A further model turns this into the prediction, for which use `bulkrna predict`.")
    elif several:
        notes.append("A class's probability is exp(its score) over the sum of those of all classes.")
    return "\n".join([*lines, " ".join(notes)])
