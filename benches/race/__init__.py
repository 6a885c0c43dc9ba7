"""docjoin against other tools, on the same jobs and data."""
