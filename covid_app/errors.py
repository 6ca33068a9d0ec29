"""What the app turns down, apart from films and weights."""


class UnusableRequest(ValueError):
    """The message is shown to whoever asked. `status` is its HTTP status."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
