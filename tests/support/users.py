"""The users of every test, each named after their role."""

PASSWORD = "a password for tests"
USERS = {
    "annotator": ("Main clinic", "annotator"),
    "teammate": ("Main clinic", "annotator"),
    "guest": ("Main clinic", "guest"),
    "supervisor": ("Main clinic", "supervisor"),
    "administrator": ("Main clinic", "administrator"),
    "outsider": ("Other clinic", "administrator"),
}


def create_users():
    from django.contrib.auth.hashers import make_password

    from structip_web.accounts.models import Clinic, User

    users, password = {}, make_password(PASSWORD)
    for username, (clinic, role) in USERS.items():
        users[username] = User.objects.create(username=username, name=username.title(), password=password)
        users[username].memberships.create(clinic=Clinic.objects.get_or_create(name=clinic)[0], role=role)
    return users
