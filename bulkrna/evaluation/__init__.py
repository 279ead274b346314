"""Cross-validating methods on a cohort."""
