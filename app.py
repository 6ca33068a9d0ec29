"""Open the page. Takes the options of `covid-cxr serve`."""

import sys

from covid_app.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
