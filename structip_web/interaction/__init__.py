"""The interaction loop that all tasks share: the write path, the event log and the socket consumer."""
