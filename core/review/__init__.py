"""The one protocol for people and models: draft, lock, reveal, compare."""
