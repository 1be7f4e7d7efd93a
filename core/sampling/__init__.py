"""Judges sort the runs, a draw chooses some for people, and their labels give a rate."""
