"""What byre needs to know about a kind of agent. The base class fits one that is known only by its screen."""

import glob
import re
import shlex
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from msgspec import Struct, field

from byre.agents import apart, places
from byre.agents.arguments import Arguments
from byre.agents.cut_replies import CutReply
from byre.agents.definition import Definition, fill
from byre.agents.integration import Integration
from byre.agents.shapes import moment, text
from byre.agents.sources import JSON_LINES, Source
from byre.agents.sources import Message as Message
from byre.model.errors import ByreError
from byre.model.facts import Fact, RequestOpened, Settlement
from byre.model.words import Mode

RENEW_AFTER = 12 * 3600  # Agents can be told to keep a transcript for as little as a day.


class Launch(Struct, frozen=True):
    """What a run is to be."""

    mode: Mode
    program: Sequence[str]  # The executable, by its full path, and any fixed words after it.
    args: Sequence[str]  # The user's. On a later run, only what `lasting_args` kept.
    cwd: Path
    env: Mapping[str, str]
    folder: Path  # Private to the run, and removed after it.
    hook: Sequence[str]  # A command that passes its standard input to `Adapter.hear`. See hook.py.
    conversation: str | None = None  # Continue this one.
    transcript: Path | None = None  # Its file, where byre knows it.
    fork: bool = False  # Continue a copy of it instead.
    model: str | None = None
    system_prompt: str | None = None  # Added to the agent's own.
    permission_mode: str | None = None
    granted: bool = False  # Headless, the folder is trusted, whether or not the agent's own records say so.
    withheld: Sequence[Path] = ()  # Headless, the files of an untrusted folder, which must not be loaded.
    sandboxed: bool = False
    bare: bool = False  # It is sandboxed, and its folder has no `project_files` but the sandbox's placeholders.

    def refuse(self, agent: str, *fields: str) -> None:
        """Raise if any of these fields, which the agent has no way to honour, is set."""
        for name in fields:
            if getattr(self, name):
                raise ByreError("unsupported", f"{agent} takes no {name.replace('_', ' ')} in {self.mode} mode")

    def refuse_prompt(self, words: Sequence[str]) -> None:
        """Raise if a headless run has words that are no options: the agent would ignore them."""
        if words:
            raise ByreError("unsupported", f"a headless agent takes no {words[0]!r} in its arguments; send it instead")


class Command(Struct, frozen=True):
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)  # Added to the run's.
    protocol: "Protocol | None" = None  # For a headless run.
    plain: bool = False  # The arguments ask for a one-off, such as --version, and not for a conversation.
    model: str | None = None  # The one that it starts with, for an agent that names none until its first turn.
    conversation: str | None = None  # The id that it was given for a new conversation.


class Running(Struct, frozen=True):
    """A live agent, and a conversation that it has open."""

    pid: int  # 0 where the system does not tell.
    conversation: str
    interactive: bool  # It is a terminal interface, and neither a one-off nor a server.


class Started(Struct, frozen=True):
    args: Sequence[str]
    cwd: str | None = None  # If it is not the process's.


class Step(Struct):
    facts: list[Fact] = field(default_factory=list)
    send: list[Message] = field(default_factory=list)  # Each becomes one line on the agent's standard input.


class Protocol(Struct):
    """One headless connection, without I/O. Its fields are its whole state: they are stored for the next daemon.

    `prompt` is called only after `Ready` and between turns, and is followed by one `TurnStarted` and one `TurnEnded`.
    """

    @property
    def can_resume(self) -> bool:
        """Whether the agent has said that a later run can take up its conversation."""
        return True

    def open(self) -> Step:
        raise NotImplementedError

    def receive(self, message: Message) -> Step:
        raise NotImplementedError

    def prompt(self, text: str) -> Step:
        raise NotImplementedError

    def interrupt(self) -> Step:
        raise NotImplementedError

    def settle(self, request: RequestOpened, settlement: Settlement) -> Step:
        raise NotImplementedError


class TranscriptReader(Struct):
    """Turns a transcript's records into facts, without I/O. Its small state is stored for the next daemon.

    It may be started at any record. Each turn gives one `TurnStarted` and, once it is over, one `TurnEnded`;
    a turn whose start was not read gives only the second.
    """

    # A transcript with only these types of record may be deleted, so list none that can hold anything that was said.
    silent_records: ClassVar[str] = ""
    other_records: ClassVar[str] = ""  # The further types that are known, whether or not they are read.
    source: ClassVar[Source] = JSON_LINES
    marks_endings: ClassVar[bool] = True  # Otherwise a last message ends a turn, as soon as the agent is idle.
    # For how long its agent may look idle in the middle of a turn. Long only if no turn stops without a record.
    patience: ClassVar[float] = 0.0

    @classmethod
    def type_of(cls, record: Message) -> str:
        return text(record, "type")

    @classmethod
    def time_of(cls, record: Message) -> float | None:
        return moment(record, "timestamp")

    @classmethod
    def folder_in(cls, record: Message) -> str | None:
        return text(record, "cwd") or None

    def read(self, record: Message) -> list[Fact]:
        raise NotImplementedError

    def rest(self) -> list[Fact]:
        """Everything is read and the agent is known not to be working: end the open turn, if there is one.

        Some ends leave no record, such as Esc before Claude Code's first word, or Pi giving up its retries.
        """
        return []

    def finish(self) -> list[Fact]:
        """Everything is read: end the open turn if all that it lacks is a mark which this agent never writes."""
        return []


class Adapter(Definition, frozen=True):
    """Methods that look at files or run programs block, and are called off the daemon's loop."""

    protocol: ClassVar[type[Protocol] | None] = None
    reader: ClassVar[type[TranscriptReader] | None] = None
    integration: ClassVar[Integration | None] = None
    cut_reply: ClassVar[CutReply | None] = None

    @property
    def runs_headless(self) -> bool:
        return self.protocol is not None

    @property
    def resumes(self) -> bool:
        return bool(self.resume) or self.runs_headless

    @property
    def can_fork(self) -> bool:
        return self.forks or bool(self.fork)

    @property
    def is_recorded(self) -> bool:
        """Whether byre keeps the transcripts of its headless runs, since it can read none of the agent's own."""
        return self.runs_headless and self.reader is None

    def command_for(self, launch: Launch) -> Command:
        """Raises ByreError("unsupported") for anything in `launch` that the agent cannot do."""
        if not self.is_one_off(launch.args):
            return self._command(launch, self.options.parse(launch.args))
        if launch.mode == "headless":
            raise ByreError("unsupported", f"{shlex.join(launch.args)} starts no conversation; run it in a terminal")
        return Command([*launch.program, *launch.args], plain=True)

    def _command(self, launch: Launch, args: Arguments) -> Command:
        return Command([*launch.program, *launch.args])

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        """Whether it runs any command without asking. Of a program that is known only by its screen, assume so."""
        return True

    def in_mode(self, args: Arguments, mode: str | None) -> Arguments:
        return args

    def confined_args(self, args: Sequence[str]) -> list[str]:
        """In a sandbox it asks nothing, unless its arguments say otherwise."""
        decides = self.options.parse(args).has(f"{self.confined.unless} {self.options.mode} {self.options.unasked}")
        return [*args] if decides or self.is_one_off(args) else [*self.confined.args, *args]

    def shared_folders(self, store: Path, cwd: str) -> list[Path]:
        """What a sandbox in `cwd` has of the real store."""
        shared = [self.transcript_dir] if self.confined.shared is None else self.confined.shared
        return [store / name for name in shared if name]

    def sandbox_folders(self, store: Path, cwds: Sequence[str]) -> dict[Path, Path]:
        """For a sandbox that has run in these, each folder that outlasts it, and where its agent finds that."""
        shared = [folder for cwd in cwds for folder in self.shared_folders(store, cwd)]
        own = apart.store_for(store, cwds[0]) if self.confined.apart and cwds else store
        return {own / folder.relative_to(store) if own != store else folder: folder for folder in shared}

    def folder_settings(self, store: Path, cwd: str) -> list[Path]:
        """The files of which a sandbox in `cwd` gets copies, besides its `confined.settings`."""
        return []

    def stores_in(self, store: Path) -> list[Path]:
        """The store, and then those that its sandboxes keep apart."""
        return [store, *(apart.stores_in(store) if self.confined.apart else ())]

    def confined_path(self, settings: Path, store: Path | None) -> Path:
        """Where it looks for one of its `confined.settings` in a sandbox."""
        return settings

    def confined_copy(self, name: str, content: bytes, last: bytes) -> bytes:
        """What a sandbox gets of the file of that name. `last` is its last copy, as the agent has left it."""
        return content

    def folder_in(self, args: Sequence[str]) -> str | None:
        """The folder that these arguments tell it to work in."""
        return self.options.parse(args).value(self.options.folder)

    def without_folder(self, args: Sequence[str]) -> list[str]:
        return self.options.parse(args).without(self.options.folder).words

    def trust_decisions(self, env: Mapping[str, str]) -> Mapping[str, bool]:
        """The folders that the user has told the agent to trust, or not to."""
        return {}

    def unavoidable(self, files: Sequence[Path]) -> Iterator[Path]:
        """Those of a folder's `project_files`, or within them, that it would run whatever it is told."""
        return iter(())

    def is_one_off(self, args: Sequence[str]) -> bool:
        """Whether these arguments ask for something other than a conversation, such as --version or a server."""
        parsed = self.options.parse(args)
        return parsed.has(self.options.one_off) or parsed.subcommand in self.options.subcommands.split()

    def lasting_args(self, args: Sequence[str]) -> list[str]:
        """The arguments that apply to every run: without a first prompt or a choice of conversation."""
        options = self.options
        once = f"{options.first_run_only} {self.conversation_options} {options.continuing} {options.forking}"
        lasting = options.parse(args).without(once)
        return (lasting.options() if self.options.takes_prompt else lasting).words

    def conversation_in(self, args: Sequence[str]) -> str | None:
        """The conversation that these arguments would write to, if they name one."""
        parsed = self.options.parse(args)
        named = None if parsed.has(self.options.forking) else parsed.value(self.conversation_options)
        return named if named and self.is_id(named) else None

    def continues(self, args: Sequence[str]) -> bool:
        """Whether the conversation that they name exists already. Asked only where byre reads no transcript."""
        return True

    def resume_args(self, conversation: str) -> list[str]:
        """What a person would type after the program's name to continue the conversation."""
        return fill(self.resume, conversation)

    def pasteable(self, text: str) -> str:
        """What to paste so that Enter sends `text` as a message. Raises ByreError("invalid") if nothing would."""
        # A backslash would escape Enter, a mention would be completed by it, and "!" would run a shell command.
        unfinished = text.endswith("\\") or text[-1000:].rpartition(" ")[2].rpartition("\n")[2].startswith(("@", "$"))
        return (self.shield if text.lstrip().startswith("!") else "") + text + (" " if unfinished else "")

    def started(self, pid: int, args: Sequence[str], store: Path, message: Message) -> Started | None:
        """How the agent whose `integration` sent this was started, if it is interactive. `args` are its process's."""
        return None

    def hear(self, message: Message) -> list[Fact]:
        """What one message from this run's hooks means."""
        return []

    def hook_answer(self, request: RequestOpened, settlement: Settlement) -> bytes:
        """What the waiting hook that opened `request` must print."""
        raise NotImplementedError

    def inspect(self, pid: int, store: Path) -> list[Fact]:
        """What the agent's own files say about the process `pid`, which may be its wrapper."""
        return []

    def subagent_transcripts(self, pid: int, store: Path, transcript: Path) -> Iterator[Path]:
        return iter(())

    def running(self, store: Path, among: Container[str] | None = None) -> list[Running]:
        """The live agents that the store's own files name. One with several conversations has its newest first.

        With `among`, only those on these conversations, which may be quicker to tell.
        """
        return []

    def left_stale_files(self, pid: int, store: Path) -> bool:
        """Whether the agent that had this pid has left behind what it removes when it is quit."""
        return False

    def writers(self, store: Path, conversation: str) -> list[int]:
        """The pids of the agents that have this conversation open, by their own files. 0 is one of unknown pid."""
        return [found.pid for found in self.running(store, {conversation})]

    def is_shared_server(self, argv: Sequence[str]) -> bool:
        """Whether this process serves the user's other terminals too, and so is not the run's to stop."""
        return bool(self.shared_server) and self.shared_server in argv

    def store(self, env: Mapping[str, str]) -> Path | None:
        """The folder that holds the agent's conversations and settings, under this environment."""
        return places.folder(env, self.store_folder) if self.store_folder else None

    def transcripts(self, store: Path) -> Iterator[tuple[str, Path]]:
        """Every conversation in the store, by id. Those of sub-agents are left out."""
        files = self._files(store, "*") if self.transcript_files else ()
        return ((conversation, path) for path in files if (conversation := self.conversation_at(store, path)))

    def _files(self, store: Path, conversation: str) -> Iterator[Path]:
        pattern = self.transcript_files.replace("{id}", conversation)
        return (path for each in self.stores_in(store) for path in each.glob(pattern))

    def conversation_at(self, store: Path, path: Path) -> str | None:
        """The id under which `transcripts` lists this file, if it does."""
        pattern = re.escape(self.transcript_files).replace(r"\*", "[^/]*").replace(r"\{id\}", "([^/]+)")
        found = re.fullmatch(f"{re.escape(str(apart.store_of(store, path)))}/{pattern}", str(path))
        return found[1] if found and found.groups() and self.is_id(found[1]) else None

    def transcript(self, store: Path, conversation: str) -> Path | None:
        if not ("{id}" in self.transcript_files and self.is_id(conversation)):
            return None
        return next(self._files(store, glob.escape(conversation)), None)

    def transcript_folder(self, store: Path, cwd: str) -> Path | None:
        """Where it keeps the conversations of this folder, if it keeps them by folder."""
        return None

    def lacks_login(self, program: Sequence[str], env: Mapping[str, str]) -> bool:
        """Whether it certainly has no way to reach a model. No credential is read."""
        return False

    def _has_login_file_or_key(self, env: Mapping[str, str]) -> bool:
        files = (store / name for name in self.confined.logins) if (store := self.store(env)) else ()
        return any(map(env.get, self.variables.credentials)) or any(path.exists() for path in files)

    def transcripts_near(self, store: Path, folder: str) -> Iterator[tuple[str, Path]]:
        """Those of `transcripts` that may have begun in this folder."""
        return self.transcripts(store)

    def has(self, transcript: Path) -> bool:
        return (self.reader.source if self.reader else JSON_LINES).stamp(transcript) is not None

    def folder_beside(self, transcript: Path) -> str | None:
        """The folder in which the conversation began, for an agent whose records do not name it."""
        return None

    def renew(self, transcript: Path) -> None:
        """Make the agent take the transcript for one that was used just now, if it might delete it as old."""
        if time.time() - transcript.stat().st_mtime > RENEW_AFTER:
            transcript.touch()
