"""`bulkrna train`."""

import argparse

SUMMARY = "Pretrain an encoder or an in-context model: train fit --config configs/mgm.yaml --data.path FILE."
PARSES_ITS_OWN = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """LightningCLI defines the arguments."""


def run(args: argparse.Namespace) -> None:
    from bulkrna.training.cli import train

    train(args.rest)
