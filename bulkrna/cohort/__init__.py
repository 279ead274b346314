"""What a cohort holds: its values, unit, donors, target, folds and scores."""
