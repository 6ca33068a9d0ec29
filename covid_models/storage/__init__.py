"""Files: weights folders, the Hub, caches, and folders of films."""
