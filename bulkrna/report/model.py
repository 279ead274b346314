"""The report of a fitted model: its cross-validation, and the genes behind it."""

from dataclasses import replace

from bulkrna.predictor.drivers import TOP
from bulkrna.predictor.model import Model
from bulkrna.report import figures
from bulkrna.report.evaluation import render_report, report_blocks
from bulkrna.report.page import Block

_GENES_SHOWN = 20


def render_model_report(model: Model) -> str:
    further = [_genes(model)] if len(model.genes) else []
    result = replace(model.evaluation, notes=[*model.evaluation.notes, f"The model: {model}"])
    return render_report(result, report_blocks(result, further))


def _genes(model: Model) -> Block:
    shown = model.genes.head(_GENES_SHOWN)
    changed = (
        f"predicted {model.about['target']}"
        if model.about["task"] == "regression"
        else "the class's log-odds"
    )
    text = (
        f"The effect is the change in {changed} when the gene alone rises by one standard deviation. "
        f"Stability is the share of folds in which it is among the {TOP} strongest, with that sign. These "
        "genes drive the predictor; they need not cause the phenotype."
    )
    table = shown.drop(columns="effect_sd").rename(columns=str.capitalize)
    drawn = {
        "Effects, with their spread over the folds": figures.gene_effects(
            shown, f"Change in {changed} per SD"
        )
    }
    return Block("The genes behind it", text, table, drawn)
