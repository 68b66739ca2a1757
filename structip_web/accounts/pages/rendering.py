"""Renders Django's and allauth's forms in the style of the app."""

from typing import Any

from django import forms
from django.forms.renderers import DjangoTemplates


class StyledBoundField(forms.BoundField):
    def label_tag(self, *args: Any, **kwargs: Any) -> Any:
        return super().label_tag(self.label.capitalize(), label_suffix="")

    def build_widget_attrs(self, attrs: dict[str, Any], widget: forms.Widget | None = None) -> dict[str, Any]:
        autofocus_name = next(
            (name for name in self.form.errors if name in self.form.fields), next(iter(self.form.fields))
        )
        return {
            **super().build_widget_attrs(attrs, widget),
            "placeholder": False,
            "autofocus": self.name == autofocus_name,
        }


class FormRenderer(DjangoTemplates):
    bound_field_class = StyledBoundField
