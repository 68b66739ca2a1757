"""HTTP API for cases, files, transitions, comments and readings."""
