"""Progress and messages, for whoever shows them."""


class Observer:
    """Hears how a build goes. This one ignores it."""

    def progress(self, label: str, done: int, total: int) -> None:
        pass

    def inform(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass
