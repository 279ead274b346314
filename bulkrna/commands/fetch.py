"""`bulkrna fetch`."""

import argparse

from bulkrna.commands._arguments import add_out_argument, save_data, writing_out

SUMMARY = "Download the paper's IBD biopsies, or a human GEO series with NCBI's counts, as one h5ad."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("series", metavar="SERIES", help="ibd, or an accession such as GSE183947")
    add_out_argument(parser)
    parser.add_argument("--from", dest="by_hand", metavar="DIR", help="folder of files downloaded by hand")
    parser.add_argument("--cache", metavar="DIR", help="where to keep downloads (default: your cache folder)")
    parser.add_argument(
        "--mirror", metavar="URL", help="server to ask instead of NCBI's, with the same paths"
    )


def run(args: argparse.Namespace) -> None:
    from bulkrna.reading.sources import ibd
    from bulkrna.reading.sources.downloads import Downloads
    from bulkrna.reading.sources.geo import fetch_series

    with writing_out(args):
        downloads = Downloads(args.by_hand, args.cache, args.mirror)
        is_ibd = args.series.strip().upper() in ("IBD", ibd.ACCESSION)
        save_data(ibd.fetch_ibd(downloads) if is_ibd else fetch_series(args.series, downloads), args.out)
