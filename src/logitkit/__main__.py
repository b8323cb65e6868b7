"""`python -m logitkit`."""

from logitkit.cli import main

main()
