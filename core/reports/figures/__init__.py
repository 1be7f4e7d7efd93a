"""A report's figures, as plain data."""
