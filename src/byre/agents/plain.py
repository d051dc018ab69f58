"""Programs that are no agents, though one may be started inside them."""

from byre.agents.adapter import Adapter, Command, Launch


class PlainCommand(Adapter, frozen=True):
    def command_for(self, launch: Launch) -> Command:
        launch.refuse(self.name, "model", "system_prompt")
        return Command([*launch.program, *launch.args], plain=True)

    def pasteable(self, text: str) -> str:
        return text
