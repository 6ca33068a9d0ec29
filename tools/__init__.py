"""Scripts for this repository's own weights and corpus. They are not installed."""
