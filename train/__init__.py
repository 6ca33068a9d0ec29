"""Training, evaluation and model cards. Run from a checkout: `python -m train --help`."""
