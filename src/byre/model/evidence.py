"""Everything that is known about what a run is doing. It is stored, so the next daemon knows it too."""

from msgspec import Struct

from byre.model.facts import Background, Fact, Status, Text, Thinking, ToolCall, ToolResult, TurnEnded, TurnStarted
from byre.model.reports import FullReset, Mark, PromptMark, Sighting, StatusReport
from byre.model.rhythm import Rhythm

_MOST_REPORTS = 64


class Evidence(Struct, omit_defaults=True):
    rhythm: Rhythm
    ready: bool = False  # It has been at its prompt, or at work.
    protocol: Status | None = None  # What a headless agent's protocol reports.
    reports: dict[str, StatusReport] = {}  # By id; "" is the program itself.
    status: Status | None = None  # From the agent's own files.
    has_rules: bool = False
    sighting: Sighting | None = None
    ending: TurnEnded | None = None  # Set if the latest turn event was the end of a turn.
    turn_at: float = 0.0  # The time of the latest turn event.
    tasks: tuple[str, ...] = ()
    command: str = ""  # A shell's foreground command, unless that shows a prompt of its own.
    command_at: float = 0.0
    typed_at: float = 0.0
    prompted_at: float = 0.0  # When byre itself last typed a turn.

    def note_mark(self, mark: Mark, at: float) -> None:
        if isinstance(mark, FullReset):
            self.reports = {}
        elif isinstance(mark, PromptMark):
            self.reports = {key: r for key, r in self.reports.items() if r.state not in ("working", "blocked")}
        elif isinstance(mark, StatusReport):
            self._note_report(mark, at)

    def _note_report(self, report: StatusReport, at: float) -> None:
        if report.state == "clear":
            self.reports = {
                key: kept
                for key, kept in self.reports.items()
                if report.id and key != report.id and not key.startswith(report.id + "/")
            }
            return
        before = self.reports.get(report.id)
        if before or not report.id or len(self.reports) < _MOST_REPORTS:
            self.reports[report.id] = report
        if not report.id:
            if report.state == "working" and not (before and before.state == "working"):
                self._note_turn(None, at)
            elif report.state in ("idle", "done"):
                self.tasks = ()

    def note_fact(self, fact: Fact, at: float) -> None:
        if isinstance(fact, Status):
            self.status = fact
        elif isinstance(fact, Background):
            self.tasks = fact.tasks
        elif isinstance(fact, TurnEnded):
            self._note_turn(TurnEnded(fact.outcome, "", fact.error, fact.limited, fact.resets_at), at)
        elif isinstance(fact, TurnStarted | Text | Thinking | ToolCall | ToolResult):
            self._note_turn(None, at)

    def _note_turn(self, ending: TurnEnded | None, at: float) -> None:
        # Transcripts are read late, so an older event must not overwrite a newer one.
        if at >= self.turn_at:
            self.ending, self.turn_at = ending, at

    def note_typing(self, at: float) -> None:
        self.typed_at = self.rhythm.prodded = at

    def forget_program(self) -> None:
        """Drop the evidence of a program that has exited while its terminal stays open."""
        self.reports, self.tasks = {}, ()
        self.status = self.sighting = self.ending = None
