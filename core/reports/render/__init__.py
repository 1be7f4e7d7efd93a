"""The figures in words, for the terminal, Markdown and HTML."""
