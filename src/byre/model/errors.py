"""The one exception that reaches users. It imports nothing, to keep the command line fast."""

# A code is public: it is in the JSON of an error, and it decides the exit status.
EXIT_STATUS = {
    "failed": 1,
    "not_found": 1,
    "conflict": 1,
    "busy": 1,
    "forbidden": 1,
    "unavailable": 1,
    "invalid": 2,
    "unsupported": 2,
    "missing": 2,
    "timeout": 124,
}


class ByreError(Exception):
    """A refusal or failure. Its message gives the cause and what to do about it."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
