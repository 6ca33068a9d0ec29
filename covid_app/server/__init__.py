"""What runs behind the page: routes, guards, and the private store of each session."""
