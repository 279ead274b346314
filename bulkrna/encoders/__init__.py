"""Encoders as scikit-learn estimators: pretrained in each fold, frozen, or fine-tuned."""

from bulkrna.encoders.in_fold import PretrainInFold
from bulkrna.encoders.loading import Encoder, load_encoder

__all__ = ["Encoder", "PretrainInFold", "load_encoder"]
