"""One package for each task. `settings.TASK_CLASSES` registers them."""
