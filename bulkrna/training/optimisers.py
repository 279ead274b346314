"""`--optimizer` and `--lr_scheduler`, for modules whose networks do not exist until they meet the data."""

from typing import Any

from lightning import LightningModule
from lightning.pytorch.cli import LightningCLI, instantiate_class


def override_optimisers(module: LightningModule, optimizer: Any, lr_scheduler: Any) -> None:
    """Make the module use what was asked for, each a `class_path` with `init_args`, or None for its own."""
    if not optimizer and not lr_scheduler:
        return
    own = module.configure_optimizers

    def configure_optimizers() -> Any:
        chosen: Any = instantiate_class(module.parameters(), optimizer) if optimizer else own()
        if isinstance(chosen, dict):  # the module's own schedule gives way
            chosen = chosen["optimizer"]
            for group in chosen.param_groups:
                group["lr"] = group.pop("initial_lr", group["lr"])
        schedule = instantiate_class(chosen, lr_scheduler) if lr_scheduler else None
        return LightningCLI.configure_optimizers(module, chosen, schedule)

    module.configure_optimizers = configure_optimizers  # type: ignore[method-assign]
