"""The files that people write, and the view of a case that reviewers get."""
