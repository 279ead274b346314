"""Putting findings into words. A kind of finding gets its wording by registering with `describe`."""

import importlib
import pkgutil

from bulkrna.report.wording.base import Wording, describe
from bulkrna.report.wording.overview import plan_notes, put_into_words

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["Wording", "describe", "plan_notes", "put_into_words"]
