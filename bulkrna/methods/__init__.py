"""Methods: features and a head, perhaps wrapped in a strategy."""
