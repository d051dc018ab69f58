"""All that can be said of an agent as data: the format of agent.toml, and of [agents.NAME] in config.toml."""

import re
import shlex
from collections.abc import Sequence

from msgspec import Struct

from byre.agents.arguments import Grammar

Words = tuple[str, ...]


class Variables(Struct, frozen=True, forbid_unknown_fields=True):
    prefixes: Words = ()  # Of those that it reads.
    stored: Words = ()  # Provider addresses and the like: no secrets.
    credentials: Words = ()  # Only their names are stored.
    markers: Words = ()  # It sets these for its children, and a new run must not see them.
    ambiguous_markers: Words = ()  # Those of them that a user may well have set too.


class Options(Grammar, frozen=True, forbid_unknown_fields=True):
    subcommands: str = ""  # Those that start no conversation.
    one_off: str = ""  # Options that start none.
    conversation: str = ""  # Their value names the conversation to write to. Those in `new` and `resume` count too.
    continuing: str = ""  # They take up a conversation that they do not name.
    forking: str = ""  # With one of these it writes to a copy of the conversation that is named.
    first_run_only: str = ""  # Left out of later runs, as the three kinds above are.
    model: str = ""
    system_prompt: str = ""  # Its value is added to the agent's own.
    folder: str = ""  # Its value is the folder to work in.
    mode: str = ""  # They choose a permission mode.
    unasked: str = ""  # With one of these it runs any command without asking.
    headless: str | None = None  # The only ones that `acp` takes, if it does not take all.
    terminal_only: str = ""  # Those of the rest that a headless run does without. Any other is refused.
    harmless: str = ""  # They can give it no further rights.
    limiting: str = ""  # They take rights away.
    takes_prompt: bool = False  # Words that are no options are its first prompt.


class Untrusted(Struct, frozen=True, forbid_unknown_fields=True):
    """What keeps a headless run from loading `project_files`. With none of these, it is not started there."""

    ignores: bool = False  # It leaves them out by itself.
    runs: list[str] = []  # Project files that it runs all the same.
    args: Words = ()
    env: dict[str, str] = {}


class Confined(Struct, frozen=True, forbid_unknown_fields=True):
    """How it runs in a sandbox. A path is from its store, unless it begins with ~ or $."""

    args: Words = ()  # They turn its own approvals and sandbox off.
    unless: str = ""  # The options with which the user decides that, besides `options.mode`.
    env: dict[str, str] = {}  # {store} stands for its store.
    hosts: Words = ()  # Its provider's, besides those that its settings and variables name.
    any_provider: bool = False  # It may reach each well-known provider that it has a key or a log-in for.
    unneeded: Words = ()  # Hosts that it calls by itself, and is refused with no question.
    unneeded_at_start: Words = ()  # The same, but only once as its terminal opens, since its commands may need them.
    shared: Words | None = None  # The folders that are the same inside and outside. By default, its transcripts'.
    apart: bool = False  # They could make it run something, so it gets lasting ones of its own in their place.
    private: Words = ()  # Those that it must write to, besides its store. It gets empty ones.
    rebuilt: Words = ()  # Patterns for files in its own store that it makes again. They go after a start that failed.
    per_run: Words = ()  # The same, but no other run has them. They name pids, which every sandbox counts from 1.
    settings: Words = ()  # It gets a copy of each file, and can read each folder.
    logins: Words = ()  # JSON files of which it gets a copy. Tokens that it renews there are copied back.
    protected: Words = ()  # Paths in the project that it can neither change nor make, besides `project_files`.


class Definition(Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    name: str
    like: str | None = None  # The built-in agent that this one adjusts.
    command: str | Words | None = None
    args: Words = ()
    env: dict[str, str] = {}
    model: str | None = None
    system_prompt: str | None = None
    sandbox: bool = False
    fallback: Words = ()  # The accounts and agents that its sessions move to at a usage limit, in this order.

    new: Words = ()  # The arguments that begin a conversation under the id {id}.
    resume: Words = ()  # Those that continue the conversation {id}.
    fork: Words = ()  # Those that continue a copy of it, which may be given the id {new}.
    id_pattern: str = r"\w[\w.:-]*"  # A regular expression that tells a conversation's id from its title.
    acp: Words | None = None  # The arguments that make it speak the Agent Client Protocol.
    acp_program: str = ""  # The program that takes them, if that is another one beside it.
    acp_env: dict[str, str] = {}
    acp_always: str | None = None  # The id of its option that allows only similar commands. Empty if it has none.
    modes: dict[str, Words] = {}  # The arguments for each of its permission modes.
    asking_mode: str | None = None  # A mode in which it asks before it changes anything.
    unasked_modes: Words = ()  # Those in which it runs any command without asking.

    rank: int = 100  # Its place in lists. Of two agents with one store, the first is taken to own it.
    tested: str = ""  # The newest version that byre has been tested with.
    programs: Words = ()  # What its process is called. The first is the default command.
    packages: Words = ()  # npm packages whose scripts are this agent.
    install: str = ""  # The command that installs it, for error messages.
    apps: Words = ()  # Its `app` in status reports.
    shared_server: str = ""  # An argument that marks a process which serves the user's other terminals too.
    store_folder: str = ""  # Where it keeps conversations and settings: ${VARIABLE:-DEFAULT}, and any path below that.
    transcript_files: str = ""  # A glob pattern, from the store, in which {id} may stand for the conversation.
    transcript_depth: int = 1  # How many folders they may lie below the pattern's first.
    project_files: Words = ()  # By which a repository can make it run something.
    untrusted: Untrusted = Untrusted()
    interrupt_keys: Words = ("Escape",)
    shield: str = ""  # Put before a message that begins with "!", it keeps that from being a command.
    unknown_command: str = ""  # A regular expression for what it shows when it drops a message that begins with "/".
    resumed_when: str = ""  # It shows its prompt before it has loaded a conversation, and this once it has.

    forks: bool = False  # It can fork headless. In a terminal it needs `fork`, or an adapter that knows how.
    anonymous: bool = False  # In a terminal, it can change its conversation with no file or hook saying so.
    asks_by_hook: bool = False  # In a terminal, its requests come through a waiting hook.
    hides_signals: bool = False  # It exits 0 when signalled, and nothing tells.
    hides_failures: bool = False  # Headless, it reports a failed turn as done. Only its transcript tells.
    deletes_transcripts: bool = False  # Once they are old.
    varies_model: bool = False  # The model that it names may change with no choice by the user.
    portable: bool = False  # It resumes a transcript that was copied from another account or machine.
    keeps_folder: bool = False  # It resumes a conversation in the folder where that began.
    inherits_trust: bool = False  # Its trust in a folder covers the repositories inside that.
    variables: Variables = Variables()
    options: Options = Options()
    confined: Confined = Confined()

    @property
    def command_words(self) -> list[str]:
        return shlex.split(self.command) if isinstance(self.command, str) else list(self.command or ())

    @property
    def conversation_options(self) -> str:
        return " ".join([self.options.conversation, id_option(self.new), id_option(self.resume)])

    @property
    def folder_variable(self) -> str | None:
        found = re.match(r"\$\{(\w+):-", self.store_folder)
        return found[1] if found else None

    @property
    def transcript_dir(self) -> str:
        folder, slash, _ = self.transcript_files.partition("/")
        return folder * bool(slash)

    @property
    def transcript_suffixes(self) -> Words:
        """Of the files that change with a conversation. A database's changes go to its log first."""
        suffix = "." + self.transcript_files.rpartition(".")[2]
        return suffix, f"{suffix}-wal"

    def is_id(self, word: str) -> bool:
        return len(word) <= 200 and bool(re.fullmatch(self.id_pattern, word))

    def faults(self) -> dict[str, str]:
        """What is wrong beyond the types, by key."""
        faults = {}
        try:
            self.command_words  # noqa: B018
        except ValueError as error:
            faults["command"] = f"cannot be split into words: {error}"
        for key in ("new", "resume", "fork"):
            if (words := getattr(self, key)) and not any("{id}" in word for word in words):
                faults[key] = f'needs {{id}} where the conversation\'s id goes: {key} = ["--option", "{{id}}"]'
        if self.new and not self.resume:
            faults["new"] = 'is of no use without resume, such as resume = ["--resume", "{id}"]'
        for key in ("id_pattern", "unknown_command", "resumed_when"):
            try:
                re.compile(getattr(self, key))
            except (re.error, OverflowError, RecursionError) as error:
                faults[key] = f"is not a regular expression: {error}"
        if "/" in self.acp_program or self.acp_program == ".":
            faults["acp_program"] = "must be the bare name of a program that lies beside the agent's own"
        if not self.interrupt_keys:
            faults["interrupt_keys"] = 'needs a key, such as "Escape" or "C-c"'
        if self.transcript_files.startswith("/") or ".." in self.transcript_files:
            faults["transcript_files"] = "must be a pattern inside store_folder"
        return faults


def fill(template: Sequence[str], conversation: str, new: str = "") -> list[str]:
    return [word.replace("{new}", new).replace("{id}", conversation) for word in template]


def id_option(template: Sequence[str]) -> str:
    """The option whose value is {id}, if it is one's."""
    found = re.search(r"(?:^| )(-[\w-]+)[ =]\{id\}", " ".join(template))
    return found[1] if found else ""
