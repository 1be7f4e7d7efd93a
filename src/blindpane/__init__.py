"""Blinded review of AI agents' claims of success."""
