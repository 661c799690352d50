"""How a call or a task fails."""


class ApiError(Exception):
    """In a task, the message becomes the exit status, and `log` a line of its log."""

    def __init__(self, message: str, status: int = 500, errors: dict[str, str] | None = None, log: str = "") -> None:
        super().__init__(message)
        self.message, self.status, self.errors, self.log = message, status, errors, log


def bad_parameters(errors: dict[str, str]) -> ApiError:
    return ApiError("Parameter verification failed.", 400, errors)


def forbidden(what: str) -> ApiError:
    return ApiError(f"Permission check failed ({what})", 403)
