"""The case workflow: triage, double reading, signing, sharing and deletion."""
