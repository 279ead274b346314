"""Reading the `experiments` of a config, and finding the estimators that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib

from bulkrna.errors import InputError, some
from bulkrna.evaluation.runner import MethodRun
from bulkrna.methods.context import MethodContext
from bulkrna.methods.spec import MethodSpec, read_specs

_KEYS = ("name", "methods", "title", "text", "max_rows", "gene_counts")


@dataclass(frozen=True)
class ExperimentRow:
    """One method within one experiment.

    Attributes:
        name: Its label there.
        spec: What is run. Rows with the same estimator have the same spec.
        authors: The scores that the paper quotes for it, as text.
        genes: Its number of genes, if it is a point of a curve.
        left_out: The user has asked not to run it.
    """

    name: str
    spec: MethodSpec
    authors: str = ""
    genes: int | None = None
    left_out: bool = False


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    text: str
    rows: list[ExperimentRow]


def read_experiments(listed: Any, context: MethodContext, shape: tuple[int, int]) -> list[Experiment]:
    """Read experiments for a cohort of `shape` samples by genes.

    Each is a mapping with a `name` and `methods`, and perhaps a `title`, a `text`, `max_rows` for all its
    methods, and `gene_counts` at which to score them. A method is spelled as `read_specs` takes it, and
    may add `authors`. `max_rows: draw_size` follows that option.
    """
    if not listed or not isinstance(listed, list | tuple):
        raise InputError("`experiments` must be a list: see configs/paper/age.yaml.")
    shared: dict[str, MethodSpec] = {}
    experiments: list[Experiment] = []
    for experiment in listed:
        if not (isinstance(experiment, Mapping) and {"name", "methods"} <= experiment.keys() <= set(_KEYS)):
            raise InputError(f"An experiment needs a name and methods, and takes only {', '.join(_KEYS)}.")
        if (name := str(experiment["name"])) in [earlier.name for earlier in experiments]:
            raise InputError(f"Two experiments are named {name!r}: give each its own name.")
        rows = [
            replace(row, spec=_shared_spec(row.spec, name, context, shared))
            for row in _read_rows(experiment, context.draw_size, *shape)
        ]
        experiments.append(Experiment(name, experiment.get("title", name), experiment.get("text", ""), rows))
    return experiments


def narrowed(experiments: list[Experiment], only: Sequence[str], skip: Sequence[str]) -> list[Experiment]:
    """Leave out the methods and experiments in `skip` and, if `only` names any, all but those."""
    known = dict.fromkeys(name for e in experiments for name in (e.name, *(row.name for row in e.rows)))
    if unknown := [name for name in (*only, *skip) if name not in known]:
        raise InputError(
            f"The config has no method or experiment {some(unknown)}: choose from {some(known, 40)}."
        )

    def left_out(*names: str) -> bool:
        return not set(names).isdisjoint(skip) or (bool(only) and set(names).isdisjoint(only))

    return [
        replace(e, rows=[replace(row, left_out=left_out(e.name, row.name)) for row in e.rows])
        for e in experiments
    ]


def specs_to_run(experiments: list[Experiment]) -> list[MethodSpec]:
    """List each distinct estimator once."""
    rows = [row for experiment in experiments for row in experiment.rows if not row.left_out]
    if not rows:
        raise InputError("Every method of the config is left out: skip fewer.")
    return list({row.spec.name: row.spec for row in rows}.values())


def _read_rows(
    experiment: Mapping[str, Any], draw_size: int, n_samples: int, n_genes: int
) -> list[ExperimentRow]:
    methods, counts = experiment["methods"], experiment.get("gene_counts", [])
    if not isinstance(methods, list) or not (isinstance(counts, list) and all(map(_is_count, counts))):
        raise InputError(
            f"Experiment {experiment['name']!r}: write `methods` as a list, and `gene_counts` as [10, 100]."
        )
    methods = [dict(method) if isinstance(method, Mapping) else {"name": method} for method in methods]
    quoted = [str(method.pop("authors", "")) for method in methods]
    rows = []
    for spec, authors in zip(read_specs(methods), quoted, strict=True):
        limit: Any = experiment.get("max_rows") if spec.max_rows is None else spec.max_rows
        limit = draw_size if limit == "draw_size" else limit
        if not (limit is None or _is_count(limit)):
            raise InputError(
                f"Experiment {experiment['name']!r}: max_rows is {limit!r}: give a number or draw_size."
            )
        # A limit that no fold reaches changes nothing, and without it more estimators coincide.
        limit = limit if limit is not None and limit < n_samples else None
        spec = replace(spec, method=spec.name if spec.method is None else spec.method, max_rows=limit)
        if not counts:
            rows.append(ExperimentRow(spec.name, spec, authors))
        for count in sorted({min(count, n_genes) for count in counts}):
            params = {**spec.params, "genes__n_genes": count}
            point = replace(spec, name=f"{spec.name}, {count} genes", params=params)
            rows.append(ExperimentRow(spec.name, point, authors, count))
    return rows


def _shared_spec(
    spec: MethodSpec, within: str, context: MethodContext, shared: dict[str, MethodSpec]
) -> MethodSpec:
    """Return the first spec that builds the same estimator, under a name that no other one has."""
    run = MethodRun.of(spec, context)
    digest = joblib.hash(run.estimator) if run.finished else spec.name
    if digest not in shared:
        taken = any(other.name == spec.name for other in shared.values())
        shared[digest] = replace(spec, name=f"{spec.name} ({within})") if taken else spec
    return shared[digest]


def _is_count(value: Any) -> bool:
    return isinstance(value, int) and value > 0
