"""An agent that is started as its definition says. Headless, it speaks the Agent Client Protocol."""

import shlex
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from byre.agents import apart
from byre.agents.acp.client import AcpClient
from byre.agents.adapter import Adapter, Command, Launch
from byre.agents.arguments import Arguments
from byre.agents.definition import Untrusted, fill, id_option
from byre.model.errors import ByreError


class DefinedAgent(Adapter, frozen=True):
    protocol: ClassVar[type[AcpClient]] = AcpClient

    @property
    def runs_headless(self) -> bool:
        return self.acp is not None

    def faults(self) -> dict[str, str]:
        if self.fork and self.reader is None and not any("{new}" in word for word in self.fork):
            return {"fork": "needs {new} where the copy's id goes, or the copy could not be resumed"}
        return super().faults()

    def _command(self, launch: Launch, args: Arguments) -> Command:
        if not self.options.system_prompt:
            launch.refuse(self.name, "system_prompt")
        self._require_within_reach(launch)
        args = args.setting(self.options.system_prompt, launch.system_prompt)
        return self._headless(launch, args) if launch.mode == "headless" else self._terminal(launch, args)

    def _require_within_reach(self, launch: Launch) -> None:
        """Some agents open an empty conversation, with no error, in place of one that they cannot find."""
        named = launch.conversation or self.conversation_in(launch.args)
        if not (self.confined.apart and named and (store := self.store(launch.env))):
            return
        if (path := self.transcript(store, named)) and (apart.store_of(store, path) != store) != launch.sandboxed:
            where, option = ("outside", "--no-sandbox") if launch.sandboxed else ("in", "--sandbox")
            raise ByreError(
                "unsupported",
                f"conversation {named} began {where} a sandbox, and {self.name} can continue it only there",
                f"run `byre new {self.name} {option} -- {shlex.join(self.resume_args(named))}`",
            )

    def _terminal(self, launch: Launch, args: Arguments) -> Command:
        for field, means in (("model", self.options.model), ("fork", self.fork), ("conversation", self.resume)):
            if not means:
                launch.refuse(self.name, field)
        args = self.in_mode(args.setting(self.options.model, launch.model), launch.permission_mode)
        new = str(uuid.uuid4())
        if launch.conversation:
            words = fill(self.fork if launch.fork else self.resume, launch.conversation, new)
        elif args.has(f"{self.conversation_options} {self.options.continuing}"):
            words = []
        else:
            words = fill(self.new, new)
        chosen = new if any(new in word for word in words) else None
        return Command([*launch.program, *words, *args.words], conversation=chosen)

    def _headless(self, launch: Launch, args: Arguments) -> Command:
        options = self.options
        if launch.fork and not self.forks:
            raise ByreError("unsupported", f"{self.name} cannot fork a conversation headless; switch it to a terminal")
        launch.refuse_prompt(args.only(f"{self.conversation_options} {options.continuing}").words)
        launch.refuse_prompt(args.only(options.first_run_only).words + args.positionals * options.takes_prompt)
        # Where only its terminal has a switch that turns approvals off, byre gives them in a sandbox.
        switch = args.only(options.unasked).without(options.mode)
        approves = launch.sandboxed and bool(switch.items) and not self._passes(options.unasked)
        args = args.without(options.unasked) if approves else args
        # What its command line does not take is chosen over the protocol.
        model, mode = launch.model or args.value(options.model), launch.permission_mode or self._mode_in(args)
        if self._passes(options.model):
            args, model = args.setting(options.model, model), None
        if self._passes(options.mode):
            args, mode = self.in_mode(args, mode), None
        if options.headless is not None:
            left_out = args.without(f"{options.headless} {options.terminal_only} {options.model}")
            if words := (left_out.without(options.mode) if mode else left_out).words:
                raise ByreError("unsupported", f"{self.name} takes no {words[0]} headless; run it in a terminal")
            args = args.only(options.headless)
        protocol = self.protocol(
            cwd=str(launch.cwd),
            session=launch.conversation or "",
            fork=launch.fork,
            wanted={name: value for name, value in (("model", model), ("mode", mode)) if value},
            counts=self.reader is None,
            always=self.acp_always,
            approves=approves,
        )
        untrusted = self.untrusted if launch.withheld else Untrusted()
        program = [str(Path(launch.program[0]).with_name(self.acp_program))] if self.acp_program else launch.program
        argv = [*program, *self._acp_words([*untrusted.args, *args.words])]
        return Command(argv, self.acp_env | untrusted.env, protocol)

    def _passes(self, names: str) -> bool:
        return bool(names) and (self.options.headless is None or names.split()[0] in self.options.headless.split())

    def _acp_words(self, args: Sequence[str]) -> list[str]:
        words = list(self.acp or ())
        place = words.index("{args}") if "{args}" in words else len(words)
        return [*words[:place], *args, *words[place + 1 :]]

    def _mode_in(self, args: Arguments) -> str | None:
        given = [(item.option, item.values) for item in args.only(self.options.mode).items]
        for mode, words in self.modes.items():
            if given and given == [(item.option, item.values) for item in self.options.parse(words).items]:
                return mode
        return args.value(self.options.mode)

    def in_mode(self, args: Arguments, mode: str | None) -> Arguments:
        if mode in self.modes:
            return self.options.parse([*self.modes[mode], *args.without(self.options.mode).words])
        takes_any = set(self.options.mode.split()[:1]) & set(self.options.valued.split())
        return args.setting(self.options.mode, mode) if takes_any else args

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        if not (self.runs_headless or self.asking_mode):
            return True
        args = self.in_mode(args, mode)
        return args.has(self.options.unasked) or (mode or self._mode_in(args)) in self.unasked_modes

    def continues(self, args: Sequence[str]) -> bool:
        return id_option(self.new) == id_option(self.resume) or not self.options.parse(args).has(id_option(self.new))

    def unavoidable(self, files: Sequence[Path]) -> Iterator[Path]:
        way = self.untrusted
        has_way = way.ignores or way.args or way.env
        return (file for file in files if not has_way or any(map(file.match, way.runs)))
