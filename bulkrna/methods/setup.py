"""What the method table needs to know about a run."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from pathlib import Path

from anndata import AnnData

from bulkrna.cohort.metadata import resolve_column
from bulkrna.encoders import Encoder, load_encoder
from bulkrna.errors import InputError, UnavailableError
from bulkrna.features.gene_lists import find_listed, read_gene_list, read_gene_sets
from bulkrna.features.gene_sets import genes_of
from bulkrna.methods.hierarchy import check_cuts
from bulkrna.methods.subgroups import metadata_column
from bulkrna.weights import Weights, resolve_weights

logger = logging.getLogger(__name__)

_LOWEST = {"draw_size": 2, "members": 1, "min_subgroup": 0, "split_above": 0}


@dataclass(frozen=True)
class Setup:
    """The choices that apply to every method of a run. Weights and encoders are loaded once, if needed.

    Attributes:
        task: "regression" or "classification".
        seed: Seeds every random choice.
        weights: TabPFN's weights: "bundled", an official version or a path.
        encoder: A checkpoint, an embeddings file or a folder of BulkFormer's files.
        encoder_layer: The layer of BulkFormer to pool.
        tabicl_weights: TabICL's weights: "hub", an earlier release or a path.
        tabflex_weights: TabFlex's weights: "bundled" or a path.
        covariates: Columns of the sample sheet that `stack` reads beside the genes.
        gene_list: A file of genes, for the `listed` features.
        gene_sets: A GMT file, for the `gene_sets` features.
        draw_size: The most training rows that one TabPFN, or one member of an ensemble, reads.
        members: The size of an ensemble.
        cuts: The highest value in each band of a hierarchy but the last.
        subgroups: The columns that `by_subgroup` splits by, and that `by_best` chooses from.
        min_subgroup: A subgroup gets a model with more training samples than this.
        split_above: The next column splits a subgroup larger than this. By default `draw_size`.
        scratch: A folder in which a costly encoder's embeddings are kept for reruns.
    """

    task: str
    seed: int = 0
    weights: str | None = None
    encoder: str | None = None
    encoder_layer: int | None = None
    tabicl_weights: str | None = None
    tabflex_weights: str | None = None
    covariates: Sequence[str] = ()
    gene_list: str | None = None
    gene_sets: str | None = None
    draw_size: int = 10_000
    members: int = 15
    cuts: Sequence[float] = (35, 70)
    subgroups: Sequence[str] = ()
    min_subgroup: int = 300
    split_above: int | None = None
    scratch: str | Path | None = None

    def __post_init__(self) -> None:
        if self.task not in ("regression", "classification"):
            raise InputError(f"Unknown task {self.task!r}: choose regression or classification.")
        for name, lowest in _LOWEST.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= lowest):
                raise InputError(
                    f"--{name.replace('_', '-')} is {value!r}: give a whole number from {lowest}."
                )
        check_cuts(self.cuts)
        # One spelling, whether typed or read from YAML, so that a resumed run hashes its methods alike.
        vars(self).update(
            cuts=tuple(map(float, self.cuts)),
            covariates=names_in(self.covariates),
            subgroups=names_in(self.subgroups),
        )

    def check(self, adata: AnnData, target: str) -> None:
        """Refuse columns and genes that the cohort lacks, before anything is fitted.

        Args:
            adata: The cohort, without the column `target`.
        """
        with_target = adata.obs.assign(**{target: ""})
        roles = {name: metadata_column(adata, name) for name in self.subgroups}
        for option, names in {"--covariates": self.covariates, "--subgroups": self.subgroups}.items():
            for name in names:
                is_role = option == "--subgroups" and roles[name]
                if not is_role and resolve_column(with_target, name, option) == target:
                    raise InputError(
                        f"The target {target!r} would give itself away: take it out of {option}."
                    )
        if self.gene_list is not None:
            _say_overlap(adata, self.listed_genes, self.gene_list)
        if self.gene_sets is not None:
            _say_overlap(adata, genes_of(self.listed_sets), self.gene_sets)

    @property
    def regression(self) -> bool:
        return self.task == "regression"

    @cached_property
    def tabpfn_weights(self) -> Weights:
        return resolve_weights(self.weights)

    @cached_property
    def loaded_encoder(self) -> Encoder:
        if self.encoder is None:
            raise UnavailableError("This method needs a pretrained encoder: pass --encoder.")
        cache = None if self.scratch is None else Path(self.scratch) / "embeddings.sqlite"
        return load_encoder(self.encoder, cache, layer_index=self.encoder_layer)

    @cached_property
    def listed_genes(self) -> list[str]:
        if self.gene_list is None:
            raise UnavailableError("Needs a list of genes: pass --gene-list FILE.")
        return read_gene_list(self.gene_list)

    @cached_property
    def listed_sets(self) -> dict[str, list[str]]:
        if self.gene_sets is None:
            raise UnavailableError("Needs sets of genes: pass --gene-sets FILE.gmt.")
        return read_gene_sets(self.gene_sets)

    def resolved(self) -> dict[str, object]:
        """Return the choices, with default weights replaced by those that were used."""
        choices = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "scratch"}
        if self.weights is None and "tabpfn_weights" in vars(self):
            choices["weights"] = self.tabpfn_weights.name
        return choices


def names_in(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """Read "a,b" or a list of names, without repeats."""
    listed = names.split(",") if isinstance(names, str) else names or ()
    return tuple(dict.fromkeys(text for name in listed if (text := str(name).strip())))


def _say_overlap(adata: AnnData, genes: Sequence[str], file: str) -> None:
    found = find_listed(adata.var_names, genes) >= 0
    logger.info("The data has %d of the %d genes in %s.", found.sum(), len(genes), file)
