"""Where a judge's requests go: an API or a program."""
