"""HTTP API for the current user, clinics and tokens."""
