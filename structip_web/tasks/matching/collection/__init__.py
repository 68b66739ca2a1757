"""The task of landmarking a collection. An item is a specimen, and an entity is a landmark or a point of a curve."""

TASK_NAME = "collection"  # the key in settings.TASK_CLASSES
IMAGE_ROLE, LANDMARKS_ROLE = "specimen", "landmarks"
