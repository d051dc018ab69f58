"""The programs that are recorded, and what the scenes must know to drive each."""

from dataclasses import dataclass, replace

from rig.packages import PINS


@dataclass(frozen=True)
class Subject:
    agent: str
    package: str
    ready: str  # Text that shows once it is at its prompt.
    version: str = ""  # The pinned one if empty.
    widths: tuple[int, ...] = (100, 44)
    args: tuple[str, ...] = ()
    approve: str = ""  # Text in its approval dialog, if it has one.
    asks: bool = False
    asks_after: str = ""  # A command that turns its question tool on.
    asks_to_write: bool = False
    trust: str = ""  # Text in its dialog for an unknown folder, if it has one.
    log_in: str = ""  # Text in its dialog for a user with no key, if it has one.
    limit: str = "limit"  # Text that shows at a usage limit.
    at_limit: str = "error"  # Some open a dialog instead, or keep trying.
    menu: str = "/model"  # A command that opens a menu.
    interrupt: tuple[str, ...] = ("\x1b",)

    @property
    def pins(self) -> dict[str, str]:
        return {self.package: self.version} if self.version else PINS

    @property
    def name(self) -> str:
        return f"{self.agent}-{self.pins[self.package]}"


_CLAUDE = Subject(
    "claude",
    "@anthropic-ai/claude-code",
    ready="shortcuts",
    approve="Do you want",
    asks=True,
    asks_to_write=True,
    trust="trust this folder",
    log_in="login method",
)
_CODEX = Subject(
    "codex",
    "@openai/codex",
    ready="scripted-1",
    approve="Would you like",
    trust="trust",
    log_in="Sign in with",
    asks=True,
    asks_after="/plan",
)
_PI = Subject("pi", "@earendil-works/pi-coding-agent", ready="scripted-1", limit="Retry failed")

SUBJECTS = [
    _CLAUDE,
    replace(_CLAUDE, version="2.1.242", widths=(80,)),
    replace(_CLAUDE, version="2.1.98"),
    replace(_CODEX, args=("--no-daemon",)),
    replace(_CODEX, version="0.150.0", at_limit="blocked", widths=(80,)),
    replace(_CODEX, version="0.118.0", at_limit="blocked"),
    _PI,
    replace(_PI, package="@mariozechner/pi-coding-agent", version="0.73.0"),
    Subject(
        "gemini",
        "@google/gemini-cli",
        ready="Type your message",
        approve="Allow once",
        asks=True,
        asks_to_write=True,
        trust="Trust folder",
        log_in="API Key",
        at_limit="blocked",
    ),
    Subject(
        "opencode",
        "opencode-ai",
        ready="Ask anything",
        widths=(140, 44),  # Above 120 columns it adds a side bar.
        approve="Permission required",
        asks=True,
        at_limit="working",
        menu="/models",
        interrupt=("\x1b", "\x1b"),
    ),
]
