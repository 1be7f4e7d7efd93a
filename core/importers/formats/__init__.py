"""One reader for each format. A reader says who wrote what, and yields neutral runs."""
