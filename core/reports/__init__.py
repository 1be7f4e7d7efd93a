"""Figures for a study or a label file, and their renderings."""
