"""Open the page. Takes the options of `covid-cxr serve`."""

import os
import sys

from covid_app.cli import main

# On a Hugging Face Space, the Space's own visibility decides who gets in.
ON_A_SPACE = ["--host", "0.0.0.0", "--port", "7860", "--public"]

if __name__ == "__main__":
    defaults = ON_A_SPACE if os.environ.get("SYSTEM") == "spaces" else []
    sys.exit(main(["serve", *defaults, *sys.argv[1:]]))
