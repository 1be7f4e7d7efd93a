"""`python -m blindpane`."""

from blindpane.cli.main import main

main()
