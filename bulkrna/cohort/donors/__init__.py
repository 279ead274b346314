"""Finding the samples that come from one donor when no heading says so."""

from bulkrna.cohort.donors.candidates import Source
from bulkrna.cohort.donors.inference import Clue, FoundDonors, infer_donors

__all__ = ["Clue", "FoundDonors", "Source", "infer_donors"]
