"""Any agent that speaks the Agent Client Protocol."""

from collections.abc import Sequence

from byre.agents.acp.client import AcpClient
from byre.agents.adapter import Adapter, Command, Launch
from byre.agents.arguments import Arguments


def connect(launch: Launch, model: str | None, mode: str | None) -> AcpClient:
    wanted = {name: value for name, value in (("model", model), ("mode", mode)) if value}
    return AcpClient(cwd=str(launch.cwd), session=launch.conversation or "", fork=launch.fork, wanted=wanted)


class AcpAdapter(Adapter):
    """Headless, the program is given `words`, such as `acp`, before the user's. In a terminal it runs as it is."""

    name = "acp"
    resumes = True
    forks = True
    protocol = AcpClient

    def __init__(self, words: Sequence[str] = ()) -> None:
        self._words = tuple(words)

    def command(self, launch: Launch) -> Command:
        launch.refuse("this agent", "system_prompt")
        if launch.mode == "terminal":
            launch.refuse("this agent", "conversation", "model", "permission_mode")
            return super().command(launch)
        protocol = connect(launch, launch.model, launch.permission_mode)
        return Command([*launch.program, *self._words, *launch.args], protocol=protocol)

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        return False

    def resume_args(self, conversation: str) -> list[str]:
        return []  # The protocol resumes a conversation; no known argument does.
