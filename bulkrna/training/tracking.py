"""Weights & Biases, told only what may leave the machine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import wandb

# Files are often named after samples, so options that hold the data's paths are withheld.
_PRIVATE_OPTIONS = frozenset({"path", "data", "inputs", "samples", "exclude", "corpus"})


@contextmanager
def start_run(
    folder: str | Path, config: dict[str, Any], job_type: str, resume: bool = False
) -> Iterator[Any]:
    """For the length of a `with` block, hold a run that sends what is logged to it and nothing else.

    The console, command line, code, git state and machine are not recorded. W&B's own variables, such
    as WANDB_PROJECT and WANDB_MODE, apply as usual.

    Args:
        folder: Gets W&B's local files, in a subfolder `wandb`.
        config: The run's options. Those that name the data's files are left out.
        job_type: Groups runs in W&B: "train" or "evaluate".
        resume: Continue the run that was last started in the folder, if any.
    """
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # its tracebacks may quote the data
    id_file = Path(folder, "wandb", "run-id.txt")
    id_file.parent.mkdir(parents=True, exist_ok=True)
    earlier = id_file.read_text() if resume and id_file.exists() else None
    run = wandb.init(
        project=os.environ.get("WANDB_PROJECT", "bulkrna"),
        dir=folder,
        id=earlier,
        resume="allow" if earlier else None,
        job_type=job_type,
        config=_shareable(config),
        settings=wandb.Settings(
            console="off",
            host="withheld",  # left empty, it is filled in
            docker="",
            disable_code=True,
            disable_git=True,
            disable_job_creation=True,
            x_disable_machine_info=True,
            x_disable_meta=True,
            x_disable_stats=True,
            x_save_requirements=False,
        ),
    )
    id_file.write_text(run.id)
    exit_code = 1
    try:
        yield run  # not `with run`, which would print a traceback before our one-line error
        exit_code = 0
    finally:
        run.finish(exit_code)


def _shareable(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _shareable(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if isinstance(value, dict) or key not in _PRIVATE_OPTIONS
    }
