"""What test_pfn_training.py runs in each of two processes: training, and a record of what each one saw."""

import sys
from pathlib import Path

import torch

from bulkrna.training.cli import train

if __name__ == "__main__":
    cli = train(sys.argv[1:])
    record = {"weights": cli.model.state_dict(), "batches": list(cli.datamodule.train_dataloader().sampler)}
    torch.save(record, Path(cli.trainer.default_root_dir, f"rank{cli.trainer.global_rank}.pt"))
