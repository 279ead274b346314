"""`bulkrna embed`."""

import argparse
from pathlib import Path
from typing import Any

from bulkrna.commands._arguments import READER_OPTIONS, add_data_arguments
from bulkrna.errors import InputError

SUMMARY = "Embed a cohort with a pretrained encoder, and write an .h5ad for scanpy or `evaluate --encoder`."

# Each changes an argument of the encoder's module.
ENCODER_OPTIONS: dict[str, dict[str, Any]] = {
    "layer_index": {"type": int, "metavar": "N", "help": "BulkFormer: the block whose output is pooled"},
    "precision": {"choices": ["float32", "bfloat16"], "help": "BulkFormer: default follows the hardware"},
    "sampling_seed": {"type": int, "metavar": "S", "help": "VAE: draw each embedding instead of its mean"},
}


def add_encoder_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `encoder_options` collects."""
    group = parser.add_argument_group("options of some encoders")
    for name, settings in ENCODER_OPTIONS.items():
        group.add_argument(f"--{name.replace('_', '-')}", **settings)


def encoder_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords for `load_encoder`."""
    return {name: getattr(args, name) for name in ENCODER_OPTIONS}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "encoder", metavar="ENCODER", help="checkpoint, training folder, or BulkFormer's folder"
    )
    add_data_arguments(parser)
    parser.add_argument("--out", required=True, metavar="FILE.h5ad")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    add_encoder_options(parser)


def run(args: argparse.Namespace) -> None:
    from bulkrna.encoders import load_encoder
    from bulkrna.encoders.embedding import embed
    from bulkrna.training.corpus import open_corpus

    if Path(args.out).resolve() in (Path(path).resolve() for path in args.data):
        raise InputError(
            f"{args.out} is the cohort itself, whose values would be lost: choose another --out."
        )
    encoder = load_encoder(args.encoder, **encoder_options(args))
    reading = {name: value for name in READER_OPTIONS if (value := getattr(args, name))}
    embed(encoder, open_corpus(args.data, **reading), args.out, args.overwrite)
