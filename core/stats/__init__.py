"""Pure functions over findings."""
