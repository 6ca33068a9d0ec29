"""Scoring the models on a site's own labelled films. The page and the command both use this."""
