"""Jobs: the slow part of a request, such as an export, run in a child process with progress and cancellation."""
