"""The training loop's parts: data, callbacks, checkpoints, logging and the command line."""
