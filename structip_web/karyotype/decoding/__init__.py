"""Joint assignment of class labels under a prior on copy numbers."""
