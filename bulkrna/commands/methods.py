"""`bulkrna methods`."""

import argparse
import textwrap

SUMMARY = "List the names that --methods takes."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command takes no arguments."""


def run(args: argparse.Namespace) -> None:
    from bulkrna.methods.table import DEFAULT_METHODS, FEATURES, HEADS, METHODS

    paired = {f"{features}_{head}" for features in FEATURES for head in HEADS}
    for title, names in {
        "Defaults": DEFAULT_METHODS,
        "Methods": [name.replace("panel_10", "panel_N") for name in METHODS if name not in paired],
        "Any FEATURES_HEAD is a method too, such as pca_ridge. FEATURES": FEATURES,
        "HEAD": HEADS,
    }.items():
        print(
            f"{title}:\n{textwrap.fill(', '.join(names), 100, initial_indent='  ', subsequent_indent='  ')}"
        )
