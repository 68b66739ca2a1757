"""Events flagged for a supervisor."""
