"""What is done to a recorded agent. A marker states what the script brought about, never a rule's verdict."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from recordings import stores
from recordings.cast import Event
from recordings.recorder import Recorder
from recordings.subjects import Subject
from rig import packages, profiles
from rig.apis import FAILURE, Api, Request, Response
from rig.model import Model
from rig.world import World

ROWS = 36
ENTER, NEW_LINE, ESCAPE, DOWN, BACKSPACE = "\r", "\n", "\x1b", "\x1b[B", "\x7f"

LOOKS_LIKE_A_DIALOG = "Do you want to proceed?\n❯ 1. Yes\n› 2. No\nEsc to cancel"
LOOKS_LIKE_AN_ERROR = (
    "It failed before:\n\nTraceback (most recent call last):\n\nValueError: no\n\n"
    "API Error: 400 bad request\n\n■ unexpected status 400\n\n✕ [API Error: 400]\n\nError: 400 bad request"
)


class CuedModel(Model):
    """Takes its directive from `cue`, because typing an @ opens the agents' file pickers."""

    cue = ""
    prompts = 0

    def respond(self, api: Api, request: Request) -> Response:
        if not re.search(r"task \d", request.prompt[-600:]) or len(request.tools) < 2:
            request = replace(request, prompt="")  # Some agents ask the model about a turn once it is over.
        self.prompts += bool(request.prompt)
        if request.prompt and self.cue.startswith("@@say:"):  # Unlike a directive, this may hold any character.
            return api.answer(request, [self.cue.removeprefix("@@say:")], "")
        return super().respond(api, replace(request, prompt=self.cue) if request.prompt else request)


class Stage:
    def __init__(self, subject: Subject, world: World, model: CuedModel, cols: int) -> None:
        self.subject, self.world, self.model, self.cols = subject, world, model, cols
        self.events: list[Event] = []
        self._turns = itertools.count(1)

    @contextmanager
    def running(self) -> Iterator[Recorder]:
        with closing(Recorder(self.world, [self.subject.agent, *self.subject.args], self.cols, ROWS)) as self.terminal:
            self.events = self.terminal.events
            self.terminal.mark("starting")
            yield self.terminal

    def expect(self, text: str, activity: str, draft: str | None = None, block: str | None = None) -> None:
        self.terminal.wait_for(text)
        self.terminal.settle()
        self.terminal.mark(activity, draft, block)

    def reach_prompt(self) -> None:
        self.terminal.wait_for(self.subject.ready)
        self.terminal.settle(quiet=2, longest=5)
        self.terminal.mark("idle", draft="")

    def draft(self, text: str, activity: str) -> None:
        """Type it, and erase it again."""
        for number, line in enumerate(text.split("\n")):
            if number:
                self.terminal.press(NEW_LINE)
            self.terminal.type(line)
        self.terminal.mark(activity, draft=text)
        first = text[:6]
        before = self.terminal.count(first)
        self.terminal.press(BACKSPACE * len(text))
        self.terminal.wait(lambda: self.terminal.count(first) < before, "erasing")
        self.terminal.watch(0.7)
        self.terminal.mark(activity, draft="")

    def send(self, cue: str) -> None:
        """Returns once the message has reached the model."""
        self.model.cue, before = cue, self.model.prompts
        self.terminal.type(f"task {next(self._turns)}")
        self.terminal.press(ENTER)
        self.terminal.wait(lambda: self.model.prompts > before, "request")

    def press(self, keys: tuple[str, ...]) -> None:
        for key in keys:
            self.terminal.press(key)
            self.terminal.watch(0.3 * (keys != self.subject.interrupt and len(keys) > 1))

    def say(self, text: str) -> None:
        """A good turn."""
        self.send(f"@@say:{text}")
        self.expect(re.findall(r"[\w-]+", text)[-1], "idle", draft="")

    def quote_screen(self) -> str:
        """Long runs of one character are cut, or Gemini stops the reply as a loop."""
        return re.sub(r"(.)\1{12,}", r"\1" * 12, "\n".join([line for line in self.terminal.lines if line][-14:]))


def turns(stage: Stage) -> None:
    with stage.running() as terminal:
        stage.reach_prompt()
        stage.draft("fix the parser", "idle")
        stage.draft(LOOKS_LIKE_A_DIALOG, "idle")

        stage.send("@@hold:first")
        terminal.watch(1.5)
        terminal.mark("working", draft="")
        busy = stage.quote_screen()
        stage.draft("afterwards\nthis", "working")
        stage.model.release("first")
        stage.expect("released", "idle", draft="")

        stage.send("@@slow:60")
        terminal.watch(1.5)
        terminal.mark("working", draft="")
        terminal.watch(2)
        terminal.mark("working", draft="")
        stage.press(stage.subject.interrupt)
        terminal.settle()
        terminal.mark("idle")
        terminal.press(BACKSPACE * 10)  # Some agents put the interrupted message back.

        stage.send("@@fail:400")
        stage.expect(FAILURE, "error", draft="")
        failed = stage.quote_screen()
        stage.draft("try again", "error")
        stage.say("Recovered")

        stage.say(LOOKS_LIKE_AN_ERROR)
        stage.say(f"The screen was:\n\n```\n{failed}\n```\n\nFailed-quote")
        stage.say(f"The screen was:\n\n```\n{busy}\n```\n\nBusy-quote")
        stage.say("\n".join(f"{number}. Step-{number}" for number in range(1, 50)))
        stage.send("@@fail:400")
        stage.expect(FAILURE, "error", draft="")


def dialogs(stage: Stage) -> None:
    subject, seen, notes = stage.subject, [], stage.world.project / "notes.txt"
    with stage.running() as terminal:
        stage.reach_prompt()
        if subject.approve:
            stage.send("@@run:rm -f none; sleep 5; touch approved")
            stage.expect(subject.approve, "blocked", block="permission")
            seen.append(stage.quote_screen())
            stage.press(subject.approves)
        else:
            stage.send("@@run:sleep 5; touch approved")
        terminal.watch(1)
        terminal.mark("working", draft="")
        terminal.wait((stage.world.project / "approved").exists, "approved command")
        stage.expect("all done", "idle", draft="")

        for wanted, cue in ((subject.approve, "@@run:rm -f refused"), (subject.asks_to_write, f"@@write:{notes}")):
            if wanted:
                stage.send(cue)
                stage.expect(subject.approve, "blocked", block="permission")
                terminal.press(DOWN)
                terminal.mark("blocked", block="permission")
                stage.press(subject.refuses)
                terminal.settle()
                terminal.mark("idle")

        if subject.asks_after:
            terminal.type(subject.asks_after)
            terminal.press(ENTER)
            terminal.settle()
        if subject.asks:
            stage.send("@@ask")
            stage.expect("Which colour?", "blocked", block="question")
            seen.append(stage.quote_screen())
            stage.press(subject.answers)
            terminal.settle()
            terminal.mark("idle", draft="")

        for number, screen in enumerate([LOOKS_LIKE_A_DIALOG, *seen]):
            stage.say(f"Quote-{number}\n\n```\n{screen}\n```")

        terminal.type(subject.menu)
        terminal.settle()
        terminal.mark("idle", draft=None if subject.completes else subject.menu)
        terminal.press(ENTER)
        terminal.settle()
        terminal.mark("blocked", block="dialog")
        terminal.press(ESCAPE)
        terminal.settle()
        terminal.mark("idle", draft="")


def outage(stage: Stage) -> None:
    """An agent that is about to try again still works, whatever error it shows meanwhile."""
    with stage.running() as terminal:
        stage.reach_prompt()
        stage.send("@@fail:503")
        terminal.wait(lambda: stage.model.prompts >= 2, "second attempt")
        terminal.watch(1)
        terminal.mark("working", draft="")
        stage.model.cue = "@@say:Recovered"
        stage.expect("Recovered", "idle", draft="")

        stage.send("@@limit:3600")
        stage.expect(stage.subject.limit, stage.subject.at_limit)


def palette(stage: Stage) -> None:
    """As inside tmux, where the agents fall back on 256 colours and some on other shapes."""
    del stage.world.env["COLORTERM"]
    stage.world.env["TERM"] = "tmux-256color"
    with stage.running() as terminal:
        stage.reach_prompt()
        stage.draft("fix the\nparser", "idle")
        stage.send("@@hold:first")
        terminal.watch(1.5)
        terminal.mark("working", draft="")
        stage.model.release("first")
        stage.expect("released", "idle", draft="")
        stage.send("@@fail:400")
        stage.expect(FAILURE, "error", draft="")


def trust(stage: Stage) -> None:
    stage.world.project = stage.world.project.rename(stage.world.home / "unknown")
    stage.world.write("unknown/.mcp.json", {"mcpServers": {"none": {"command": "true"}}})
    with stage.running():
        stage.expect(stage.subject.trust, "blocked", block="dialog")


def log_in(stage: Stage) -> None:
    """Stops at the choice of a method: going further would reach for the network."""
    profiles.log_out(stage.world, stage.subject.agent)
    with stage.running() as terminal:
        if stage.subject.agent == "claude":  # It starts at its prompt without a key.
            stage.reach_prompt()
            terminal.type("/login")
            terminal.press(ENTER)
        stage.expect(stage.subject.log_in, "blocked", block="auth")


def store(stage: Stage) -> None:
    """For its transcript, which `recordings.stores.TURNS` describes."""
    subject = stage.subject
    with stage.running() as terminal:
        stage.reach_prompt()
        stage.say("First line\n\nand the second")
        stage.send("@@run:rm -f none; echo printed-$((6 * 7)) | tee printed")
        if subject.approve:
            stage.expect(subject.approve, "blocked")
            stage.press(subject.approves)
        stage.expect("all done", "idle")
        stage.send("@@slow:60")
        terminal.watch(2)
        stage.press(subject.interrupt)
        terminal.settle()
        terminal.press(BACKSPACE * 10)
        stage.send("@@fail:400")
        stage.expect(FAILURE, "error")
        stage.say("Recovered")
        terminal.watch(2)
        stores.save(subject, stage.world)


Scene = Callable[[Stage], None]


def scenes_for(subject: Subject, cols: int) -> dict[str, Scene]:
    scenes: dict[str, Scene] = {"turns": turns, "dialogs": dialogs, "outage": outage, "palette": palette}
    if subject.trust:
        scenes["trust"] = trust
    if subject.log_in:
        scenes["login"] = log_in
    return {name: scene for name, scene in scenes.items() if not {name, f"{cols}-{name}"} & set(subject.left_out)}


def perform(subject: Subject, scene: Scene, cols: int) -> list[Event]:
    with CuedModel() as model, World(model, packages.install(subject.pins) if subject.version else None) as world:
        world.add(subject.agent)
        stage = Stage(subject, world, model, cols)
        scene(stage)
        return stage.events
