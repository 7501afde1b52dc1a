"""A build reports its progress and messages to an observer, which decides how to show them."""


class Observer:
    """Receives a build's progress and messages. This base class ignores them."""

    def progress(self, label: str, done: int, total: int) -> None:
        pass

    def processed(self, label: str, done_bytes: int, total_bytes: int) -> None:
        """Note how many bytes a step has done. A step that knows its tasks' sizes calls this before `progress`."""

    def inform(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass

    def checkpoint(self) -> None:
        """Raise if the build should stop. It calls this while it waits for workers, and before it moves `latest`."""
