"""Programs that are no agents, though one may be started inside them."""

from byre.agents.adapter import Adapter, Command, Launch


class PlainCommand(Adapter):
    """Any program. Its first argument names it."""

    name = "command"
    interrupt_keys = ("C-c",)

    def command(self, launch: Launch) -> Command:
        launch.refuse(self.name, "model", "system_prompt")
        return Command(super().command(launch).argv, plain=True)

    def pasteable(self, text: str) -> str:
        return text


class Shell(PlainCommand):
    name = "shell"
