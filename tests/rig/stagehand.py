"""A scripted model for prompts that people will read, and that should therefore show no directive."""

from rig.model import Model

_ENDING = 60  # Characters. A handover quotes earlier prompts, which must not be obeyed again.


class Stagehand(Model):
    """`script` has a directive for some words that a prompt ends with."""

    def __init__(self, script: dict[str, str]) -> None:
        self._script = script
        super().__init__()

    def respond(self, api, request):
        lines = [directive for words, directive in self._script.items() if words in request.prompt.strip()[-_ENDING:]]
        return super().respond(api, type(request)(**vars(request) | {"prompt": "\n".join([request.prompt, *lines])}))
