"""What the method table is told about a run."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from anndata import AnnData

from bulkrna.cohort.metadata import resolve_column
from bulkrna.encoders import Encoder, load_encoder
from bulkrna.errors import InputError, UnavailableError
from bulkrna.features.gene_lists import find_listed, genes_named, read_gene_list, read_gene_sets
from bulkrna.features.gene_sets import genes_of
from bulkrna.methods.by_task import ByTask
from bulkrna.methods.hierarchy import check_cuts
from bulkrna.methods.panels.candidates import check_choices
from bulkrna.methods.panels.signature import weights_in_cohort
from bulkrna.methods.panels.signature_file import read_signature
from bulkrna.methods.subgroups import metadata_column
from bulkrna.options import MethodOptions
from bulkrna.tasks import Task
from bulkrna.weights import Weights, resolve_weights

logger = logging.getLogger(__name__)

_OPTION_NAMES = frozenset(declared.name for declared in fields(MethodOptions))


@dataclass(frozen=True)
class MethodContext:
    """A run's task, with each of its `MethodOptions` as an attribute. Files are loaded once, if needed.

    Attributes:
        scratch: A folder in which a costly encoder's embeddings are kept for reruns.
        read: The options that some method has asked for, so that none is ignored in silence.
    """

    task: Task
    options: MethodOptions = field(default_factory=MethodOptions)
    scratch: Path | None = None
    read: set[str] = field(default_factory=set)

    def __getattr__(self, name: str) -> Any:
        if name not in _OPTION_NAMES:
            raise AttributeError(f"No option of methods is named {name!r}.")
        self.read.add(name)
        return getattr(self.options, name)

    def check(self, adata: AnnData, targets: Sequence[str]) -> None:
        """Refuse columns, genes and weights that cannot be had, before anything is fitted.

        Args:
            adata: The cohort, without the columns `targets`.
        """
        options, with_targets = self.options, adata.obs.assign(**dict.fromkeys(targets, ""))
        check_cuts(options.cuts)
        named = [("--covariates", name) for name in options.covariates]
        named += [("--subgroups", name) for name in options.subgroups if not metadata_column(adata, name)]
        for flag, name in named:
            if (column := resolve_column(with_targets, name, flag)) in targets:
                raise InputError(f"The target {column!r} would give itself away: take it out of {flag}.")
        if options.gene_list is not None:
            _say_overlap(adata, read_gene_list(options.gene_list), options.gene_list)
        if options.gene_sets is not None:
            _say_overlap(adata, genes_of(read_gene_sets(options.gene_sets)), options.gene_sets)
        check_choices(adata.var_names, genes_named(options.panel_include), genes_named(options.panel_exclude))
        if options.signature is not None:
            weights_in_cohort(read_signature(options.signature), adata.var_names)
        if options.weights is not None:
            resolve_weights(options.weights)

    def unread_options(self) -> list[str]:
        """List the options that were given, and that no method built so far has asked for."""
        changed = [
            each.name for each in fields(MethodOptions) if getattr(self.options, each.name) != each.default
        ]
        return [name for name in changed if name not in {*self.read, "seed"}]

    @property
    def regression(self) -> bool:
        """For a row that serves numbers and classes. With any other task, that row is not run."""
        return ByTask(regression=lambda _: True, classification=lambda _: False)(self)

    @cached_property
    def tabpfn_weights(self) -> Weights:
        return resolve_weights(self.weights)

    @cached_property
    def loaded_encoder(self) -> Encoder:
        if self.encoder is None:
            raise UnavailableError("This method needs a pretrained encoder: pass --encoder.")
        cache = None if self.scratch is None else self.scratch / "embeddings.sqlite"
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

    @cached_property
    def signature_weights(self) -> dict[str, float]:
        if self.signature is None:
            raise UnavailableError("Needs genes with signs or weights: pass --signature FILE.")
        return read_signature(self.signature)

    @cached_property
    def panel_choices(self) -> tuple[list[str], list[str]]:
        """The genes that a panel must have, and those that it must not."""
        return genes_named(self.panel_include), genes_named(self.panel_exclude)

    def weights_used(self) -> str | Path | None:
        """Return `--weights` or, if a method took the default, the name of those that it got."""
        took_default = self.options.weights is None and "weights" in self.read
        return self.tabpfn_weights.name if took_default else self.options.weights


def _say_overlap(adata: AnnData, genes: Sequence[str], file: str | Path) -> None:
    found = find_listed(adata.var_names, genes) >= 0
    logger.info("The data has %d of the %d genes in %s.", found.sum(), len(genes), file)
