"""`python -m tfner`."""

from tfner.cli.main import main

main()
