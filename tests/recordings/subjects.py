"""The programs that are recorded, and what the scenes must know to drive each."""

from dataclasses import dataclass, replace

from rig.packages import APART, PINS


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
    approves: tuple[str, ...] = ("\r",)  # The keys for each of these.
    refuses: tuple[str, ...] = ("\x1b",)
    answers: tuple[str, ...] = ("\r",)
    completes: bool = False  # It shows in its input what may follow the command.
    left_out: tuple[str, ...] = ()  # Scenes.

    @property
    def pins(self) -> dict[str, str]:
        return {self.package: self.version} if self.version else APART.get(self.agent, PINS)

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
    Subject(
        "omp",
        "@oh-my-pi/pi-coding-agent",
        ready="π > ⬢",
        args=("--approval-mode", "always-ask"),
        approve="Approve",
        menu="/settings",
        completes=True,
        asks=True,
        left_out=("outage",),
    ),
    Subject(
        "copilot",
        "@github/copilot",
        ready="Manual",
        approve="Do you want",
        asks=True,
        asks_to_write=True,
        trust="Confirm folder trust",
        completes=True,
        log_in="/login",
        interrupt=("\x1b", "\x1b"),
        left_out=("outage",),
    ),
    Subject(
        "qwen",
        "@qwen-code/qwen-code",
        ready="Type your message",
        approve="allow once",
        asks=True,
        asks_to_write=True,
        trust="Trust folder",
        log_in="Custom Provider",
        menu="/theme",
        left_out=("outage",),
    ),
    Subject(
        "kimi",
        "@moonshot-ai/kimi-code",
        ready="context:",
        approve="Approve once",
        asks=True,
        trust="Trust this folder",
        log_in="/login",
        answers=("\r", "\r"),
        left_out=("outage",),
    ),
    Subject(
        "kilo",
        "@kilocode/cli",
        ready="Ask anything",
        approve="Permission required",
        asks=True,
        menu="/models",
        interrupt=("\x1b", "\x1b"),
        refuses=("\x1b", "\r"),
        left_out=("outage",),
    ),
    Subject(
        "grok",
        "@xai-official/grok",
        ready="scripted-1",
        approve="No, reject",
        asks=True,
        trust="Do you trust",
        log_in="Login with",
        menu="/settings",
        interrupt=("\x03",),
        approves=("2",),
        refuses=("3",),
        answers=("1",),
        left_out=("outage", "44-turns", "44-palette"),  # At that width it leaves an error below the edge of the screen.
    ),
    Subject(
        "cline",
        "cline",
        ready="Auto-approve",
        args=("--auto-approve", "false"),
        approve="needs permission",
        asks=True,
        asks_to_write=True,
        log_in="Bring your own",
        approves=("y",),
        refuses=("n",),
        left_out=("outage",),
    ),
]
