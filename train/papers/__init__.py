"""The four papers' own recipes, protocols and ablations."""
