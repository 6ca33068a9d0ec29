"""The page: one file a tab. What each does in the browser is in static/, under its name."""
