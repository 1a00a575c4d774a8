"""`python -m seqfeed`."""

from seqfeed.cli.app import main

if __name__ == "__main__":
    main()
