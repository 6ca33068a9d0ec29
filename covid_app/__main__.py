"""`python -m covid_app`: the covid-cxr command, from a checkout that is not installed."""

import sys

from covid_app.cli import main

sys.exit(main())
