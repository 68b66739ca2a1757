from django.apps import AppConfig


class ReviewConfig(AppConfig):
    name = "structip_web.review"

    def ready(self) -> None:
        from structip_web.review import receivers  # noqa: F401
