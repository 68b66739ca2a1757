"""Users, clinics and authentication."""
