"""What a cohort holds: its values, unit, donors, studies and folds."""
