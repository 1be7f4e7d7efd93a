"""A study on disk: its folder, its session logs and its drafts. Locks are written here."""
