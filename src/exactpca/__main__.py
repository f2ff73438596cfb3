"""`python -m exactpca` is the `exactpca` command."""

from exactpca.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
