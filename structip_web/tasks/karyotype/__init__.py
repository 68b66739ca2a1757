"""The karyotyping task."""

TASK_NAME = "karyotype"  # the key in settings.TASK_CLASSES
UPLOAD_ROLE = "cell"  # the form field, and the stored role, of uploaded files
