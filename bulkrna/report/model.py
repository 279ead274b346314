"""The report of a fitted model: its cross-validation, and the genes behind it."""

from typing import TYPE_CHECKING

from bulkrna.report import figures
from bulkrna.report.evaluation import render_report, report_blocks
from bulkrna.report.page import Block

if TYPE_CHECKING:
    from bulkrna.predictor.model import Model

_GENES_SHOWN = 20


def render_model_report(model: "Model") -> str:
    further = [_genes(model)] if len(model.genes) else []
    return render_report(model.evaluation, report_blocks(model.evaluation, further), [f"The model: {model}"])


def _genes(model: "Model") -> Block:
    shown = model.genes.head(_GENES_SHOWN)
    changed = "the class's log-odds" if "class" in model.genes else f"predicted {model.card.target}"
    text = (
        f"The effect is the change in {changed} when the gene alone rises by one standard deviation. "
        "Stability is the share of folds in which it is among the strongest, with that sign. These "
        "genes drive the predictor; they need not cause the phenotype."
    )
    table = shown.drop(columns="effect_sd").rename(columns=str.capitalize)
    drawn = {
        "Effects, with their spread over the folds": figures.gene_effects(
            shown, f"Change in {changed} per SD"
        )
    }
    return Block("The genes behind it", text, table, drawn)
