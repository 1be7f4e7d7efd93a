"""Knowing a run again, so that it counts once."""
