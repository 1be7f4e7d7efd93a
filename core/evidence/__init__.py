"""One reading of the evidence: steps and the overview, derived from the blind view alone."""
