from django.apps import AppConfig


class InteractionConfig(AppConfig):
    name = "structip_web.interaction"

    def ready(self) -> None:
        from structip_web.interaction.background import records  # noqa: F401
