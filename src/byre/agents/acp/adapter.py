"""Any agent that speaks the Agent Client Protocol."""

from byre.agents.acp.client import AcpClient
from byre.agents.adapter import Adapter, Command, Launch
from byre.agents.arguments import Arguments


def connect(launch: Launch, model: str | None, mode: str | None) -> AcpClient:
    wanted = {name: value for name, value in (("model", model), ("mode", mode)) if value}
    return AcpClient(cwd=str(launch.cwd), session=launch.conversation or "", fork=launch.fork, wanted=wanted)


class AcpAdapter(Adapter, frozen=True):
    """In a terminal the program runs as it is."""

    words: tuple[str, ...] = ()  # Headless, these come before the user's arguments.
    protocol = AcpClient

    def _command(self, launch: Launch, args: Arguments) -> Command:
        launch.refuse("this agent", "system_prompt")
        if launch.mode == "terminal":
            launch.refuse("this agent", "conversation", "model", "permission_mode")
            return super()._command(launch, args)
        protocol = connect(launch, launch.model, launch.permission_mode)
        return Command([*launch.program, *self.words, *launch.args], protocol=protocol)

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        return False
