"""`bulkrna simulate`."""

import argparse

from bulkrna.commands._arguments import add_out_argument, writing_out

SUMMARY = "Write a simulated cohort of counts, with age, diagnosis, tissue, sex, study and donors."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--n-samples", type=int, default=300, metavar="N", help="default: %(default)s")
    parser.add_argument("--n-genes", type=int, default=2000, metavar="N", help="default: %(default)s")
    parser.add_argument("--n-tissues", type=int, default=3, metavar="N", help="default: %(default)s")
    parser.add_argument("--n-studies", type=int, default=4, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="default: %(default)s")
    add_out_argument(parser)


def run(args: argparse.Namespace) -> None:
    from bulkrna.cohort.simulation import simulate
    from bulkrna.reading.annotated import write_cohort

    with writing_out(args):
        adata = simulate(args.n_samples, args.n_genes, args.n_tissues, args.n_studies, args.seed)
        write_cohort(adata, args.out)
        print(f"Wrote {args.out}: {adata.n_obs} simulated samples by {adata.n_vars} genes.")
