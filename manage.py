#!/usr/bin/env python
"""Run a Django or StructIP command. `runserver` is an alias of `structip serve`."""

import os
import sys

from django.core.management import execute_from_command_line

from structip_web.cli import COMMANDS, main

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "structip_web.settings")
    command_name, *arguments = sys.argv[1:] or ["help"]
    if command_name == "runserver":
        main(["serve", *arguments])
    elif command_name in COMMANDS:
        main()
    else:
        execute_from_command_line()
