"""Open the page. Takes the options of `covid-cxr serve`."""

import os
import sys
from pathlib import Path

from covid_app.cli import main

DEMO = Path(__file__).parent / "demo"  # where `train space` puts a presenter's cases and models


def on_a_space() -> list[str]:
    """There, the Space's own visibility decides who gets in."""
    options = ["--host", "0.0.0.0", "--port", "7860", "--public"]
    options += [f"--cases={sheet}" for sheet in DEMO.glob("cases.csv")]
    return options + [f"--model={folder}" for folder in sorted(DEMO.glob("models/*/*"))]


if __name__ == "__main__":
    defaults = on_a_space() if os.environ.get("SYSTEM") == "spaces" else []
    sys.exit(main(["serve", *defaults, *sys.argv[1:]]))
