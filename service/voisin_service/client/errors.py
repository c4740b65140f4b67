"""What a call can raise."""


class ClientError(Exception):
    """The root of the client's errors. Each message is one line, fit to show."""


class Unreachable(ClientError):
    """No service answered, or what answered is not Voisin."""


class Refused(ClientError):
    """The service refused the request. `code` is one of the OpenAPI document's stable list."""

    def __init__(self, detail: str, status: int, code: str) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code


class FitFailed(ClientError):
    """A fit started, and then failed or was cancelled. `model` is its id."""

    def __init__(self, reason: str, model: str) -> None:
        super().__init__(reason)
        self.model = model


class BatchFailed(ClientError):
    """A batch started, and then failed or was cancelled. `batch` is its id."""

    def __init__(self, reason: str, batch: str) -> None:
        super().__init__(reason)
        self.batch = batch
