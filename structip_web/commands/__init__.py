"""One module for each `structip` command, imported only when that command runs."""
