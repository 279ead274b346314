"""Expression data and sample sheets, as people have them, read into one AnnData."""

from bulkrna.reading.cohort import read_cohort

__all__ = ["read_cohort"]
