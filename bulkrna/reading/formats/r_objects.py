"""Cohorts and sample tables in .rds and .RData files."""

from typing import TYPE_CHECKING, NamedTuple

import pandas as pd
from anndata import AnnData
from scipy import sparse

from bulkrna.errors import InputError, some
from bulkrna.reading.annotated import from_memory
from bulkrna.reading.files import File, choose_part
from bulkrna.reading.options import TableOptions
from bulkrna.reading.tables.assembly import new_cohort
from bulkrna.reading.tables.frames import as_cells, read_frame
from bulkrna.reading.tables.measures import choose_measure, is_expression, unit_of_measure
from bulkrna.reading.vocabulary import heads_genes, heads_ids, heads_symbols

if TYPE_CHECKING:
    from bulkrna.reading.formats.r_parsing import RValue

# The parts of edgeR's, limma's and tximport's lists that hold expression.
_LIST_ASSAYS = ("counts", "E", "abundance")


class _Experiment(NamedTuple):
    """Matrices of genes by samples, with the tables that describe both. Either table may be empty."""

    assays: "dict[str, RValue]"
    samples: pd.DataFrame
    genes: pd.DataFrame
    gene_names: list[str]


def read_r_cohort(file: File, options: TableOptions) -> AnnData:
    """Read a matrix, a data frame, or a Bioconductor object with its sample table."""
    objects = _objects(file)
    experiments = {name: found for name, value in objects.items() if (found := _as_experiment(value))}
    matrices = {name: matrix for name, value in objects.items() if (matrix := value.matrix())}
    frames = {name: found for name, value in objects.items() if (found := value.frame()) is not None}
    if not (readable := [*experiments, *matrices, *frames]):
        raise _unreadable(file, objects, "the counts as a plain matrix")
    numeric = [*experiments, *matrices, *(name for name, frame in frames.items() if _is_numeric(frame))]
    name = choose_part(file, "objects", readable, numeric or readable)
    if name in experiments:
        return _read_experiment(file.name, experiments[name], options)
    if name in frames:
        frame = frames[name]
        if (
            isinstance(frame.index, pd.RangeIndex)
            and not any(frame.dtypes == "object")
            and not any(map(heads_ids, frame))
        ):
            _require_names(file.name, [], list(frame))
    else:
        values, rows, columns = matrices[name]
        _require_names(file.name, rows, columns)
        frame = pd.DataFrame(values.toarray() if sparse.issparse(values) else values, rows, columns)
    # Genes are the rows in R, unless the shape says that someone turned the table.
    is_usual = name in numeric and frame.shape[0] >= frame.shape[1]
    adata = read_frame(frame, file.name, options, else_genes_in_rows=is_usual or None)
    # A table saved beside the matrix, with its samples as row names, is its sample table.
    beside = [
        table
        for key, table in frames.items()
        if key != name and sorted(table.index) == sorted(adata.obs_names)
    ]
    if len(beside) == 1 and adata.obs.empty and adata.obs_names.is_unique:
        adata.obs = beside[0].loc[adata.obs_names, ~beside[0].columns.duplicated()]
    return adata


def read_r_sheet(file: File) -> pd.DataFrame:
    """Read a data frame of samples, or the sample table of a Bioconductor object."""
    objects = _objects(file)
    frames = {name: found for name, value in objects.items() if (found := value.frame()) is not None}
    within = {name: found.samples for name, value in objects.items() if (found := _as_experiment(value))}
    if not (tables := frames | {name: table for name, table in within.items() if len(table.columns)}):
        raise _unreadable(file, objects, "a data frame with a row for each sample")
    labelled = [name for name, frame in frames.items() if not _is_numeric(frame)]
    return tables[choose_part(file, "objects", list(tables), labelled or list(tables))]


def _objects(file: File) -> "dict[str, RValue]":
    """Return the file's objects, and those in its plain lists, such as the one that getGEO returns."""
    from bulkrna.reading.formats.r_parsing import parse_r_file  # rdata imports xarray, which is slow

    objects = parse_r_file(file)
    lists = [value for value in objects.values() if value.type.name == "VEC" and not value.get("class")]
    return {
        name: part for value in lists if not _as_experiment(value) for name, part in value.items()
    } | objects


def _as_experiment(value: "RValue") -> _Experiment | None:
    def table(found: "RValue | None") -> pd.DataFrame:
        frame = found.frame() if found else None
        return pd.DataFrame() if frame is None else frame

    if store := value.get("assayData"):  # ExpressionSet
        assays = dict(sorted(store.items(), key=lambda item: item[0] != "exprs"))
        samples, genes, names = value.get("phenoData", "data"), value.get("featureData", "data"), []
    elif store := value.get("assays"):  # SummarizedExperiment, and so DESeqDataSet
        # Before Bioconductor 3.10 the assays lay in an environment.
        data = dict(old.items()).get("data") if (old := store.get(".xData")) else store.get("data")
        assays = dict(listed.items()) if data and (listed := data.get("listData")) else {}
        samples, ranges = value.get("colData"), value.get("rowRanges")
        genes = ranges.get("elementMetadata") if ranges else value.get("elementMetadata")
        places = (("NAMES",), ("rowRanges", "ranges", "NAMES"), ("rowRanges", "partitioning", "NAMES"))
        names = next(filter(None, (value.names(*place) for place in places)), [])
    else:
        parts = dict(value.items()) if value.type.name == "VEC" else {}
        is_known = value.get("class") or "abundance" in parts or "samples" in parts
        assays = {name: parts[name] for name in _LIST_ASSAYS if name in parts and is_known}
        samples, genes, names = parts.get("samples") or parts.get("targets"), parts.get("genes"), []
    assays = {
        name: assay
        for name, assay in assays.items()
        if assay.get("dim") or assay.get("Dim") or assay.frame() is not None
    }
    return _Experiment(assays, table(samples), table(genes), names) if assays else None


def _read_experiment(source: str, experiment: _Experiment, options: TableOptions) -> AnnData:
    assays, obs, genes, gene_names = experiment
    if options.layer is None and not any(map(is_expression, assays)):
        name = next(iter(assays))
    else:
        name = choose_measure(source, list(assays), options.layer)
    rows: list[str]
    if (frame := assays[name].frame()) is not None:  # nf-core stores data frames
        values, rows, columns = frame.to_numpy("float32"), [], list(frame.columns)
    elif matrix := assays[name].matrix():
        values, rows, columns = matrix
    else:
        raise InputError(f"{source}: {name!r} holds no numbers; pass --layer as one of {some(assays)}.")
    ids = [list(genes[column].astype(str)) for column in genes if heads_genes(column)]
    rows = gene_names or rows or next(iter(ids), [])
    # A SummarizedExperiment keeps the true names in its sample table, and edgeR and limma in the matrix.
    is_named = obs.index.inferred_type == "string" and (not columns or bool(gene_names))
    columns = list(obs.index) if is_named else columns
    _require_names(source, rows, columns)
    symbols = [column for column in genes if heads_symbols(column) and column.lower() != "description"]
    var = pd.DataFrame({"symbol": as_cells(genes[symbols[0]])} if symbols else {}, rows)
    obs = obs.set_axis(columns) if len(obs) else pd.DataFrame(index=columns)
    adata = new_cohort(values.T, obs.loc[:, ~obs.columns.duplicated()], var, None)
    # "counts" is also where people put whatever they have, so the values tell that unit.
    if (unit := unit_of_measure(name)) not in (None, "counts") or name == "abundance":
        adata.uns["unit"] = unit or "tpm"
    return from_memory(adata, source, TableOptions(genes_in="columns"))


def _is_numeric(frame: pd.DataFrame) -> bool:
    """Say whether a data frame looks like expression: numbers, beside at most a few ids."""
    n_numeric = sum(dtype.kind in "fi" for dtype in frame.dtypes)
    return n_numeric >= 0.75 * frame.shape[1] and n_numeric > 2


def _require_names(source: str, rows: list[str], columns: list[str]) -> None:
    if not rows or not columns:
        raise InputError(
            f"{source}: the matrix lacks names; in R, set its rownames and colnames and save it again."
        )


def _unreadable(file: File, objects: "dict[str, RValue]", wanted: str) -> InputError:
    classes = {next(iter(value.names("class")), "a list or vector") for value in objects.values()}
    return InputError(
        f"{file.name}: cannot read this {some(sorted(classes))}; in R, save {wanted} with saveRDS."
    )
