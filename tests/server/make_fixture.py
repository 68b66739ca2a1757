"""Write a small synthetic backup in the current format: python -m tests.server.make_fixture FILE"""

import os
import sys
from pathlib import Path

from structip_web.server.startup import start_django

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    start_django(migrate=True)

    from django.test import override_settings

    from structip_web.server.backup import create_backup
    from tests.conftest import LocalClient
    from tests.support.users import create_users
    from tests.support.workflow import TASK_NAMES, CaseDriver, assert_success

    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.PBKDF2PasswordHasher"], ALLOWED_HOSTS=["*"]):
        clients = {name: (LocalClient(), user) for name, user in create_users().items()}
        for client, user in clients.values():
            client.force_login(user)
        for task in TASK_NAMES:
            for name in ("Synthetic, open", "Synthetic, signed"):
                driver = CaseDriver.create(lambda username: clients[username][0], task, name=name)
                assert_success(driver.act("annotator"))
                assert_success(driver.post_item("teammate", "comments", text="Проверено?"))
            driver.submit_and_sign()
    create_backup(Path(sys.argv[1]))
