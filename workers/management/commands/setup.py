from typing import Any

from dashboard.services import accounts, home
from workers.management import base


class Command(base.Command):
    help = "For a deployment: migrate, and give a new home its admin, toolchains and examples."
    prints_json = False

    def work(self, **options: Any) -> None:
        admin = home.set_up()
        if not admin.has_usable_password():
            self.stdout.write(f"Sign in (works once): {accounts.sign_in_link(admin)}")
