"""Forms for creating an account and for resetting its password."""

from django import forms
from django.contrib.auth.forms import BaseUserCreationForm, SetPasswordForm, SetPasswordMixin

from structip_web.accounts.models import Clinic, User


def _create_password_fields(label: str) -> tuple[forms.Field, forms.Field]:
    password, confirmation = SetPasswordMixin.create_password_fields(label, f"{label} again")
    password.help_text, confirmation.help_text = "At least 10 characters, and not a common one.", ""
    return password, confirmation


class SignUpForm(BaseUserCreationForm[User]):
    name = forms.CharField(label="Your name", max_length=150, required=False)
    password1, password2 = _create_password_fields("Password")

    class Meta:
        model = User
        fields = ["name", "username"]
        help_texts = {"username": ""}

    def clean_username(self) -> str:
        return self.cleaned_data["username"].lower()


class SetupForm(SignUpForm):
    clinic = forms.CharField(label="Clinic or lab", max_length=150)
    field_order = ["clinic"]

    def clean_clinic(self) -> str:
        name = self.cleaned_data["clinic"]
        if name != self.initial["clinic"] and Clinic.objects.filter(name=name).exists():
            raise forms.ValidationError("Another clinic has that name.")
        return name


class ResetForm(SetPasswordForm):
    new_password1, new_password2 = _create_password_fields("New password")
