"""Sending an evaluation's leaderboard and figures to Weights & Biases."""

import io
from pathlib import Path

import wandb
from matplotlib.figure import Figure
from PIL import Image

from bulkrna.report.page import Report
from bulkrna.report.style import house_style
from bulkrna.report.wording.base import Evaluation
from bulkrna.training.tracking import start_run


def log_to_wandb(result: Evaluation, report: Report, folder: Path) -> None:
    """Log scores and pictures. Sample names and expression values are in neither."""
    scores = result.scores.drop(columns="note")  # an error's text may quote the data
    with start_run(folder, result.config, "evaluate") as run:
        run.log({"leaderboard": wandb.Table(dataframe=scores)})
        for block in report.blocks():
            if images := [wandb.Image(_picture(each), caption=text) for text, each in block.figures.items()]:
                run.log({f"figures/{block.title.replace('/', ' ')}": images})
        for row in scores.to_dict("records"):
            for key in (*result.cohort.task.metric_labels, "weights"):
                run.summary[f"{row['method']}/{key}"] = row[key]


@house_style
def _picture(figure: Figure) -> Image.Image:
    # W&B's own rendering cuts off legends that stand beside the axes.
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=150, bbox_inches="tight")
    return Image.open(png)
