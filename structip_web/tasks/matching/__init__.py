"""The landmark matching task."""

TASK_NAME = "matching"  # the key in settings.TASK_CLASSES
