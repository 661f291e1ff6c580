"""Scripts that reproduce the tables and figures in the docs. Run them with `python -m`."""
