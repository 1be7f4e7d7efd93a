"""Models and programs as reviewers."""
