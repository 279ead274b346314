"""The report of a fitted model: its cross-validation, and the genes behind it."""

from typing import TYPE_CHECKING

import pandas as pd

from bulkrna.report import figures
from bulkrna.report.evaluation import report_of
from bulkrna.report.page import Block, Report
from bulkrna.report.wording.genes import output_name

if TYPE_CHECKING:
    from bulkrna.predictor.model import Model

_GENES_SHOWN = 20


def model_report(model: "Model") -> Report:
    further = [_genes(model)] if len(model.genes) else []
    further += [] if model.gene_sets is None else [_gene_sets(model, model.gene_sets)]
    return report_of(model.evaluation, [Block("What was saved", str(model)), *further])


def _genes(model: "Model") -> Block:
    shown = model.genes if model.formula else model.genes.head(_GENES_SHOWN)
    changed = output_name(model.card, "class" in model.genes)
    stable = "that chose it" if model.formula else "in which it is among the strongest, with that sign"
    text = (
        f"The effect is the change in {changed} when the gene alone rises by one standard deviation. "
        f"Stability is the share of folds {stable}. These genes drive the predictor; they need not cause "
        "the phenotype."
    )
    table = shown.filter(["gene", "symbol", "direction", "effect", "stability", "stand_ins"])
    drawn = {"Effects, with their spread over the folds": figures.gene_effects(shown, f"Change in {changed}")}
    table = table.rename(columns=lambda name: name.replace("_", "-").capitalize())
    return Block("The genes behind it", text, table, drawn, model.formula or "")


def _gene_sets(model: "Model", sets: pd.DataFrame) -> Block:
    text = (
        f"The effect is the change in {output_name(model.card, 'class' in sets)} when all of a set's genes "
        "rise by one standard deviation. p is how often labels shuffled among donors link the set as "
        "strongly to the target, which allows for genes that move together; q allows for all sets."
    )
    table = sets.head(_GENES_SHOWN).filter(["gene_set", "genes", "direction", "effect", "p", "q"])
    return Block("Gene sets", text, table.set_axis(["Set", "Genes", "Direction", "Effect", "p", "q"], axis=1))
