"""The tasks in `settings.TASK_CLASSES`, by the name that a case stores."""

from functools import cache

from django.conf import settings
from django.utils.module_loading import import_string

from structip_web.interaction.protocol import Task


@cache
def get_task(name: str) -> Task:
    return import_string(settings.TASK_CLASSES[name])()


def get_tasks() -> list[Task]:
    return [get_task(name) for name in settings.TASK_CLASSES]
