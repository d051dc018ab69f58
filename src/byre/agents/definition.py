"""The format of agent.toml: all that can be said of an agent as data."""

from msgspec import Struct

from byre.agents.arguments import Grammar


class Variables(Struct, frozen=True, forbid_unknown_fields=True):
    prefixes: tuple[str, ...] = ()  # Of those that it reads.
    stored: tuple[str, ...] = ()  # Provider addresses and the like: no secrets.
    credentials: tuple[str, ...] = ()  # Only their names are stored.
    markers: tuple[str, ...] = ()  # It sets these for its children, and a new run must not see them.
    ambiguous_markers: tuple[str, ...] = ()  # Those of them that a user may well have set too.


class Options(Grammar, frozen=True, forbid_unknown_fields=True):
    subcommands: str = ""  # Those that start no conversation.
    one_off: str = ""  # Options that start none.
    conversation: str = ""  # Their value names the conversation to write to.
    first_run_only: str = ""  # Left out of later runs, as those of `conversation` are.
    harmless: str = ""  # They can give it no further rights.
    limiting: str = ""  # They take rights away.
    takes_prompt: bool = False  # Words that are no options are its first prompt.


class Definition(Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    name: str
    rank: int = 100  # Its place in lists. Of two agents with one store, the first is taken to own it.
    programs: tuple[str, ...] = ()  # What its process is called. The first is the default command.
    packages: tuple[str, ...] = ()  # npm packages whose scripts are this agent.
    install: str = ""  # The command that installs it, for error messages.
    apps: tuple[str, ...] = ()  # Its `app` in status reports.
    resume: tuple[str, ...] = ()  # The arguments that continue the conversation {id}.
    store_folder: str = ""  # Where it keeps conversations and settings: ${VARIABLE:-DEFAULT}, and any path below that.
    transcript_files: str = ""  # A glob pattern, from the store.
    transcript_depth: int = 1  # How many folders they may lie below the pattern's first.
    project_files: tuple[str, ...] = ()  # By which a repository can make it run something.
    asking_mode: str | None = None  # A permission mode in which it asks before it changes anything.
    interrupt_keys: tuple[str, ...] = ("Escape",)
    shield: str = ""  # Put before a message that begins with "!", it keeps that from being a command.
    unknown_command: str = ""  # A regular expression for what it shows when it drops a message that begins with "/".
    forks: bool = False
    asks_by_hook: bool = False  # In a terminal, its requests come through a waiting hook.
    hides_signals: bool = False  # It exits 0 when signalled, and nothing tells.
    deletes_transcripts: bool = False  # Once they are old.
    varies_model: bool = False  # The model that it names may change with no choice by the user.
    keeps_folder: bool = False  # It resumes a conversation in the folder where that began.
    inherits_trust: bool = False  # Its trust in a folder covers the repositories inside that.
    variables: Variables = Variables()
    options: Options = Options()

    @property
    def folder_variable(self) -> str | None:
        return self.store_folder.removeprefix("${").partition(":-")[0] or None

    @property
    def transcript_dir(self) -> str:
        return self.transcript_files.partition("/")[0]
