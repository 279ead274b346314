"""Predict a phenotype from bulk RNA-seq.

Example:
    >>> import bulkrna
    >>> result = bulkrna.evaluate(bulkrna.simulate(60, 200), target="age", methods=["ridge"])
    >>> list(result.scores["method"])
    ['ridge']
"""

import lazy_loader

# Names are imported on first use, so that `bulkrna --help` is instant. `__init__.pyi` lists them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
