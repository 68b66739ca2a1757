"""The record of blobs to delete. Storage is not transactional, so this record lets a deletion survive a crash."""

from django.db import models


class PendingDeletion(models.Model):
    """A blob to delete from `due` onwards, unless a row refers to it. See `cases/storage.py`."""

    name = models.CharField(max_length=100, help_text="A storage name, or a case's directory if it ends with a slash.")
    due = models.DateTimeField(null=True, help_text="Null for at once, whatever the clock says.")

    def __str__(self) -> str:
        return self.name
