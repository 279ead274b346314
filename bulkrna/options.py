"""Every option of the jobs. A field here is a Python keyword, a flag and a key of `--config`.

The first line of a class's docstring heads its options in `--help`.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, MISSING, dataclass
from pathlib import Path
from typing import Any

from bulkrna.keywords import (
    Options,
    as_tuple,
    each,
    names,
    numbers,
    one_of,
    option,
    share,
    switch,
    text,
    whole,
)

_DATA = (
    "A table, h5ad, zarr store or R object, or per-sample files, their folder or their archive; in Python "
    "also an AnnData or DataFrame."
)
_TARGET = "The column of the sample sheet to predict, or several."


def _one_or_list(value: Any) -> Any:
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


def _targets(value: Any) -> str | tuple[str, ...]:
    """Commas are left for when the sheet is known, since a column's name may hold one."""
    if not (columns := tuple(dict.fromkeys(map(text, as_tuple(value))))):
        raise ValueError("name a column")
    return columns if len(columns) > 1 else columns[0]


def _one_target(value: Any) -> str:
    if len(columns := set(as_tuple(value))) != 1:
        raise ValueError("give one target a run")
    return text(columns.pop())


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """Reading the data."""

    samples: Any = option(
        None,
        "A sample sheet or GEO series matrix, joined by sample or patient name. There may be several.",
        "SHEET",
        read=_one_or_list,
        repeatable=True,
        is_input=True,
    )
    unit: str | None = option(
        None,
        "counts, cpm, tpm, fpkm, log2, ln, log10, log, zscore or ct (qPCR). By default stored or inferred.",
        "U",
    )
    layer: str | None = option(
        None, "The layer or assay to read, or the measure in a table, such as tpm.", "NAME", read=text
    )
    genes_in: str | None = option(
        None, "Where the genes are, if the names do not tell.", "rows|columns", read=one_of("rows", "columns")
    )
    sample_column: str | None = option(None, "The sheet's column of sample names.", "COLUMN", read=text)
    allow_unmatched: bool = option(
        False, "Go on although the data and the sheet each name samples that the other lacks.", read=switch
    )
    gene_table: str | Path | None = option(
        None, "A GTF, a table of ids and symbols, or an array's platform table.", "FILE", is_input=True
    )
    gene_ids: str | None = option(
        None,
        "Rename genes to this, by the gene table or else HGNC.",
        "id|symbol",
        read=one_of("id", "symbol"),
    )
    decimal: str | None = option(
        None, "The decimal mark, if the numbers do not tell.", "MARK", read=one_of(".", ",")
    )
    encoding: str | None = option(None, "Of text files that are not UTF-8, such as cp1252.", "NAME")


@dataclass(frozen=True)
class ReadCohortOptions(ReadOptions):
    """The data."""

    inputs: Any = option(MISSING, _DATA, "DATA", is_input=True)


@dataclass(frozen=True, kw_only=True)
class HorizonOption(Options):
    """Survival."""

    horizons: Sequence[float] = option(
        (), "The times, in the target's unit, at which to give chances of survival.", "T,T", read=numbers
    )


@dataclass(frozen=True, kw_only=True)
class LabelOptions(HorizonOption):
    """Reading the labels and donors."""

    event: str | None = option(
        None,
        "For survival, the column that says who had the event at the --target time.",
        "COLUMN",
        read=text,
    )
    event_value: Sequence[str] = option(
        (), "The values of --event that mean it happened, if that is not plain.", "A,B", read=names
    )
    missing_codes: Sequence[str] = option(
        (),
        "Values of the target that mean missing, such as 999,-9; or none, if all are real.",
        "A,B",
        read=names,
    )
    group: str | None = option(
        None, "The column that names donors, or none. By default they are found.", "COLUMN|none", read=text
    )
    study: str | None = option(
        None,
        "The column that names labs or studies, or none. By default it is found.",
        "COLUMN|none",
        read=text,
    )


@dataclass(frozen=True, kw_only=True)
class TargetOptions(LabelOptions):
    """The kind of target."""

    task: str | None = option(
        None,
        "regression, classification, ordinal or survival. By default it follows from the target.",
        "TASK",
        read=text,
    )
    order: Sequence[str] = option(
        (), "The classes from lowest to highest, if they have an order.", "a,b,c", read=names
    )
    positive: str | None = option(
        None, "Set this class against the rest, with sensitivity and specificity.", "CLASS", read=text
    )
    sensitivity: float | None = option(
        None, "Set the threshold to find at least this share of the positives, such as 0.9.", "P", read=share
    )
    specificity: float | None = option(
        None, "Set the threshold to clear at least this share of the rest.", "P", read=share
    )


@dataclass(frozen=True, kw_only=True)
class SeedOption(Options):
    """Chance."""

    seed: int = option(0, "Seeds the folds, the methods and the intervals.", "S", read=whole(0))


@dataclass(frozen=True, kw_only=True)
class PlanOptions(TargetOptions, SeedOption):
    """The folds."""

    folds: int | str = option(
        5, "A number of folds, or a column whose values are held out in turn.", "N|COLUMN"
    )
    test_size: int | None = option(
        None, "Score one fixed test set of about this many samples, in place of folds.", "N", read=whole(0)
    )
    where: Sequence[str] = option(
        (),
        "Train on and score only such samples; also != < > and a,b. "
        "A number is predicted for the others too.",
        "COLUMN=VALUE",
        read=as_tuple,
        repeatable=True,
    )


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions(Options):
    """Further analyses."""

    compare: str | None = option(None, "Compare age acceleration between these groups.", "COLUMN", read=text)
    reference: str | None = option(
        None, "The group that the others are compared with. By default the largest.", "GROUP", read=text
    )
    prevalence: float | None = option(
        None,
        "Give predictive values and net benefit where this share is positive, such as 0.02.",
        "P",
        read=share,
    )
    permutations: int = option(
        0,
        "Test against this many shuffles of the labels, among donors within each study.",
        "N",
        read=whole(0),
    )


@dataclass(frozen=True, kw_only=True)
class MethodOptions(SeedOption):
    """Options of methods."""

    weights: str | Path | None = option(
        None,
        "TabPFN's weights: bundled, v2, a later version, or a path. By default v2 if cached, else bundled.",
        "W",
        is_input=True,
    )
    encoder: str | Path | None = option(
        None, "A checkpoint, an embeddings file or a folder of BulkFormer's files.", "PATH", is_input=True
    )
    encoder_layer: int | None = option(None, "The layer of BulkFormer to pool.", "INDEX", read=whole(-99, 99))
    tabicl_weights: str | Path | None = option(
        None, "hub (downloads v2), hub-v1.1, hub-v1, or a path. By default v2 if cached.", "W", is_input=True
    )
    tabflex_weights: str | Path | None = option(None, "bundled (the default), or a path.", "W", is_input=True)
    covariates: Sequence[str] = option(
        (), "Clinical columns to use beside the genes. Each source is also scored alone.", "a,b", read=names
    )
    gene_list: str | Path | None = option(
        None, "The genes for listed_ridge and its like.", "FILE", is_input=True
    )
    gene_sets: str | Path | None = option(
        None,
        "The sets for gene_sets_ridge and its like. `fit` sums its effects by them.",
        "GMT",
        is_input=True,
    )
    signature: str | Path | None = option(
        None, "A published signature to score: a gene a line, with its sign or weight.", "FILE", is_input=True
    )
    panel_include: Sequence[str] = option((), "Genes that panel_N must have.", "A,B|FILE", read=names)
    panel_exclude: Sequence[str] = option((), "Genes that panel_N must not have.", "A,B|FILE", read=names)
    draw_size: int = option(10_000, "The most rows for one TabPFN or ensemble member.", "N", read=whole(2))
    members: int = option(15, "The size of an ensemble.", "N", read=whole(1))
    cuts: Sequence[float] = option((35.0, 70.0), "Where a hierarchy's bands end.", "A,B", read=numbers)
    subgroups: Sequence[str] = option(
        (), "The columns for tabpfn_by_subgroup and tabpfn_by_best.", "a,b", read=names
    )
    min_subgroup: int = option(300, "A subgroup needs more training samples than this.", "N", read=whole(0))
    split_above: int | None = option(
        None, "The next column splits a larger subgroup. By default the draw size.", "N", read=whole(0)
    )


@dataclass(frozen=True, kw_only=True)
class DeviceOption(Options):
    """Hardware."""

    device: str = option(
        "auto",
        "Where networks run: cpu, cuda, cuda:N, mps, or auto for a GPU if there is one.",
        "D",
        read=text,
    )


@dataclass(frozen=True, kw_only=True)
class RunOptions(DeviceOption):
    """Running."""

    overwrite: bool = option(False, "Replace what is not an earlier output of the same job.", read=switch)
    jobs: int | None = option(
        None,
        "Processes to run folds in; -1 for every core. By default quick methods share the cores as threads.",
        "N",
        read=whole(-1),
    )
    dask: str | None = option(None, "Run folds on this Dask scheduler's workers.", "ADDRESS")


@dataclass(frozen=True)
class CrossValidationOptions(ReadOptions, RunOptions, MethodOptions, AnalysisOptions, PlanOptions):
    """The data and the target."""

    data: Any = option(MISSING, _DATA, "DATA", is_input=True)
    target: str | Sequence[str] = option(MISSING, _TARGET, "COLUMN[,COLUMN]", read=_targets, repeatable=True)


@dataclass(frozen=True, kw_only=True)
class AdaptingOptions(Options):
    """Adapting to held-out studies."""

    adapt: bool = option(
        False,
        "With --folds COLUMN, adapt to each held-out group without its labels, then score it.",
        read=switch,
    )
    adapt_labels: int = option(
        0, "Adapt with the labels of this many donors of each group, and score the rest.", "N", read=whole(0)
    )


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions(Options):
    """Comparing."""

    panel: Sequence[int] = option(
        (), "Also score panels of so many genes, beside the model of all.", "N,N", read=each(whole(2))
    )
    baseline: str | None = option(
        None,
        "Take paired differences against this method, column of the sheet, or `signature`. By default ridge.",
        "NAME",
        read=str,
    )


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ComparisonOptions, CrossValidationOptions, AdaptingOptions):
    """Evaluating."""

    methods: Any = option(
        None,
        "Names that `bulkrna methods` lists. In a config also mappings; in Python also {name: estimator}.",
        "a,b",
    )
    labelled: Sequence[int] = option(
        (), "Also score each method with only this many training samples.", "N,N", read=each(whole(2))
    )
    audit: bool = option(True, "Check for confounding, and refit with studies held out.", read=switch)
    out: str | Path | None = option(
        None, "A folder for the results. An interrupted run resumes there.", "DIR"
    )
    report: bool = option(True, "Draw report.html beside the tables.", read=switch)
    wandb: bool = option(False, "Log the leaderboard and figures to Weights & Biases.", read=switch)


@dataclass(frozen=True)
class ExperimentOptions(EvaluateOptions):
    """With a config of experiments, such as configs/paper/age.yaml."""

    experiments: Sequence[Any] = option(
        MISSING, "The experiments, as that config lists them.", has_flag=False
    )
    _: KW_ONLY
    authors_data: str = option("theirs", "Names the data behind any quoted scores.", has_flag=False)
    protocols: Sequence[str] = option(
        ("paper", "grouped"), "paper, whose folds ignore donors, grouped, or both.", "a,b", read=names
    )
    skip: Sequence[str] = option(
        (), "Methods or experiments to leave out. Naming methods keeps only those.", "a,b", read=names
    )


@dataclass(frozen=True, kw_only=True)
class FitOptions(CrossValidationOptions):
    """Fitting."""

    method: Any = option(
        "stack",
        "A name that `bulkrna methods` lists. In a config also a mapping; in Python an estimator.",
        "M",
    )
    genes_of: Any = option(None, "Train only on genes that this cohort has too.", "NEWDATA", is_input=True)
    out: str | Path | None = option(None, "The model's file. Its report and genes go beside it.", "MODEL")


@dataclass(frozen=True)
class ApplyOptions(ReadOptions, DeviceOption, HorizonOption):
    """The model and the new cohort."""

    model: Any = option(MISSING, "A model from `fit`, or its file.", "MODEL", is_input=True)
    data: Any = option(MISSING, _DATA, "DATA", is_input=True)
    _: KW_ONLY
    out: str | Path | None = option(None, "Write the predictions to this file.", "FILE.csv")
    explain: bool = option(
        False, "Give each sample's strongest genes, with a table and figures.", read=switch
    )
    gene_sets: str | Path | None = option(None, "Explain by these sets of genes too.", "GMT", is_input=True)
    overwrite: bool = option(False, "Replace a file that does not hold earlier predictions.", read=switch)


@dataclass(frozen=True, kw_only=True)
class PredictOptions(ApplyOptions):
    """Predicting."""

    key_added: str | None = option(
        None, "Also store the columns in the AnnData's obs, as <key>, <key>_lower and so on.", has_flag=False
    )


@dataclass(frozen=True)
class ValidateOptions(AnalysisOptions, LabelOptions, ApplyOptions):
    """Validating."""

    target: str | Sequence[str] = option(
        MISSING,
        "The truth, for each of the model's targets. Scores and a report go beside the file.",
        "COLUMN[,COLUMN]",
        read=_targets,
        repeatable=True,
    )
    _: KW_ONLY
    unrelated: bool = option(False, "Names shared with the training data are coincidences.", read=switch)


@dataclass(frozen=True)
class AdaptOptions(LabelOptions, ReadOptions):
    """Adapting."""

    model: Any = option(MISSING, "A model from `fit`, or its file.", "MODEL", is_input=True)
    data: Any = option(MISSING, _DATA, "DATA", is_input=True)
    target: str | None = option(
        None,
        "A column with the truth for some samples, such as known controls, and blank for the rest.",
        "COLUMN",
        read=_one_target,
        repeatable=True,
    )
    _: KW_ONLY
    where: Sequence[str] = option(
        (), "Adapt to only such samples; also != < > and a,b.", "COLUMN=VALUE", read=as_tuple, repeatable=True
    )
    out: str | Path | None = option(None, "The adapted model's file.", "NEW_MODEL")
    overwrite: bool = option(False, "Replace a file that is not this model, adapted.", read=switch)


@dataclass(frozen=True)
class MakeMethodOptions(MethodOptions):
    """One method."""

    name: str = option(MISSING, "A name that `bulkrna methods` lists.")
    task: str = option(MISSING, "The kind of target, such as regression or classification.")
