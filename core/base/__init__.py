"""Plumbing that knows nothing of studies: errors, text, hashes, files and schemas."""
