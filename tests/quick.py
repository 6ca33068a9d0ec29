"""Training runs small enough for a test."""

from train.__main__ import main

# The one network that needs no download, on small films.
QUICK = [
    "--model",
    "lw-covidnet",
    "--recipe",
    "hardened",
    "--set",
    "size=96",
    "films=96",
    "batch=8",
    "early_share=1",
]


def fit_quickly(data, out, *more):
    return main(["fit", "--data", str(data), "--out", str(out), *QUICK, *more])
