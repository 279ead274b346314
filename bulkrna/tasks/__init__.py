"""The kinds of target, one file a kind. Outside this package and the heads, nothing asks which it is."""

import importlib
import pkgutil

from bulkrna.tasks.base import Drawing, Metric, Target, Task, predict_table, read_target, task_named

# A kind registers itself when its file is imported.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["Drawing", "Metric", "Target", "Task", "predict_table", "read_target", "task_named"]
