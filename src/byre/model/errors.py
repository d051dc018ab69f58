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
    """A refusal or failure. Its message gives the cause and what to do about it.

    `cause` suits every front end. `way_out` is for the command line alone, so options and ids belong there.
    """

    def __init__(self, code: str, cause: str, way_out: str = "") -> None:
        super().__init__(code, cause, way_out)
        self.code = code
        self.cause = cause
        self.way_out = way_out
        self.message = with_way_out(cause, way_out)

    def __str__(self) -> str:
        return self.message

    def reworded(self, cause: str) -> "ByreError":
        return ByreError(self.code, cause, self.way_out)

    def to_json(self) -> dict[str, str]:
        fields = {"code": self.code, "message": self.message, "cause": self.cause, "way_out": self.way_out}
        return {name: text.encode(errors="replace").decode() for name, text in fields.items()}


def with_way_out(cause: str, way_out: str) -> str:
    """After a program's output, the way out gets a line of its own."""
    return cause + ("\n" if "\n" in cause else "; ") + way_out if way_out else cause


def cause_of(error: Exception) -> str:
    return error.cause if isinstance(error, ByreError) else str(error)


def no_such(kind: str, reference: str, lister: str) -> ByreError:
    """The page and the dashboard refer to things by ids, which their users never see."""
    if len(reference) >= 8 and not reference.strip("0123456789abcdef"):
        return ByreError("not_found", f"there is no such {kind}", f"{reference} is not one that `byre {lister}` lists")
    return ByreError("not_found", f"there is no {kind} {reference!r}", f"`byre {lister}` lists them")
