"""`bulkrna archs4`."""

import argparse

from bulkrna.commands._arguments import add_out_argument, writing_out

SUMMARY = "Build the age cohort, or a pretraining corpus, from an ARCHS4 gene-level file."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE.h5", help="such as human_gene_v2.5.h5, from archs4.org")
    add_out_argument(parser)
    parser.add_argument("--n-genes", type=int, default=10_000, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--no-age-filter", action="store_true", help="keep every bulk sample, for pretraining"
    )
    parser.add_argument("--no-cultured", action="store_true", help="drop cell lines, iPSC and organoids")
    parser.add_argument("--min-reads", type=int, default=0, metavar="N", help="fewest aligned reads to keep")


def run(args: argparse.Namespace) -> None:
    from bulkrna.reading.sources.archs4 import NOTE, build_cohort
    from bulkrna.reading.sources.archs4_samples import Selection

    with writing_out(args, args.file):
        selection = Selection(not args.no_age_filter, not args.no_cultured, args.min_reads)
        built = build_cohort(args.file, args.out, selection, args.n_genes)
        obs = built.obs
        print(f"Wrote {args.out}: {len(obs)} samples by {built.n_genes} genes (Ensembl ids, counts).")
        print(f"Groups of series: {obs['series'].nunique()}. Tissues: {obs['tissue'].nunique()}.")
        print(
            "Known: "
            + ", ".join(f"{name} for {obs[name].notna().sum()}" for name in ("age", "sex", "tissue"))
        )
        for reason, count in built.dropped.items():
            print(f"Dropped {count}: {reason}")
        if selection.require_age:
            print(NOTE)
