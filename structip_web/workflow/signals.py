"""The workflow's signals, in a separate module so that a receiver need not import the workflow."""

from django.dispatch import Signal

# Sent inside the purge's transaction, with `case` and `item` (None for the whole case), to erase derived data.
purging = Signal()
