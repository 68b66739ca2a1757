"""The test server's settings, with the one line that registers a third task."""

from tests.support.server_settings import *  # noqa: F403

TASK_CLASSES["tagging"] = "tests.support.tagging_task.TaggingTask"  # noqa: F405
