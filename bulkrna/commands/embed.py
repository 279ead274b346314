"""`bulkrna embed`."""

import argparse
import importlib
from typing import Any

from bulkrna.commands._arguments import add_data_arguments, add_out_argument, reader_options, writing_out
from bulkrna.errors import InputError

SUMMARY = "Embed a cohort with a pretrained encoder, and write an .h5ad for scanpy or `evaluate --encoder`."

# Each changes an argument of the encoder's module.
ENCODER_OPTIONS: dict[str, dict[str, Any]] = {
    "layer_index": {"type": int, "metavar": "N", "help": "BulkFormer: the block whose output is pooled"},
    "precision": {"choices": ["float32", "bfloat16"], "help": "BulkFormer: default follows the hardware"},
    "sampling_seed": {"type": int, "metavar": "S", "help": "VAE: draw each embedding instead of its mean"},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "encoder", metavar="ENCODER", help="checkpoint, training folder, or BulkFormer's folder"
    )
    add_data_arguments(parser)
    add_out_argument(parser)
    parser.add_argument(
        "--import",
        dest="module",
        metavar="MODULE",
        help="import, and so run, the Python module that defines your own objective",
    )
    group = parser.add_argument_group("options of some encoders")
    for name, settings in ENCODER_OPTIONS.items():
        group.add_argument(f"--{name.replace('_', '-')}", **settings)


def run(args: argparse.Namespace) -> None:
    from bulkrna.encoders import load_encoder
    from bulkrna.encoders.embedding import embed
    from bulkrna.training.corpus import open_corpus

    if args.module:
        try:
            importlib.import_module(args.module)
        except ImportError as error:
            raise InputError(
                f"Cannot import {args.module} ({error}): put its folder on PYTHONPATH."
            ) from error
    with writing_out(args, args.encoder):
        encoder = load_encoder(args.encoder, **{name: getattr(args, name) for name in ENCODER_OPTIONS})
        embed(encoder, open_corpus(args.data, **reader_options(args)), args.out)
