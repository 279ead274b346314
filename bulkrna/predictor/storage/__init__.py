"""The model file: a zip of JSON, arrays and weights, in which estimators go by stable names."""

from bulkrna.predictor.storage.file import (
    check_model_output,
    check_storable,
    holds_model_of,
    read_about,
    read_model_file,
    write_model_file,
)

__all__ = [
    "check_model_output",
    "check_storable",
    "holds_model_of",
    "read_about",
    "read_model_file",
    "write_model_file",
]
