"""Codex: its command line and its files. It gets no hooks, because it would ask the user to trust them."""

import json
import os
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from byre.agents import places, probe
from byre.agents.adapter import Adapter, Command, Launch, Running
from byre.agents.arguments import Arguments
from byre.agents.codex import locks, permissions, rollouts
from byre.agents.codex.app_server import CodexAppServer
from byre.agents.codex.transcript import CodexTranscript
from byre.agents.cut_replies import CutReply
from byre.agents.shapes import table, text
from byre.config.toml_file import read_toml
from byre.model.errors import ByreError
from byre.model.facts import Fact
from byre.system import processes
from byre.system.commands import ask
from byre.system.repository import top_of

_BYPASS = "--yolo --dangerously-bypass-approvals-and-sandbox"
_POLICY, _SANDBOX = "--ask-for-approval -a", "--sandbox -s"
# Each start would ask the user for a host that cannot be refused for good, since its commands may need it.
_STAYS_OFF_GITHUB = ["-c", "features.plugins=false", "-c", "check_for_update_on_startup=false"]
_LONGEST_MESSAGE = 1 << 20


class Codex(Adapter, frozen=True):
    protocol = CodexAppServer
    reader = CodexTranscript
    cut_reply = CutReply(
        prompt="[›>] ",
        reply=r"• (?!Ran |Running |Called |Explor(?:ed|ing)$|.*\(\+\d+ -\d+\)$)",  # Tools have the same bullet.
        interruption="■ Conversation interrupted",
    )

    def _command(self, launch: Launch, args: Arguments) -> Command:
        args = self.in_mode(args.setting("--model -m", launch.model), launch.permission_mode)
        if launch.sandboxed:
            args = self.options.parse([*_STAYS_OFF_GITHUB, *args.words])
        if launch.mode == "headless":
            return _headless(args, launch)
        args = self._for_terminal(args, launch)
        added = ["fork" if launch.fork else "resume", launch.conversation] if launch.conversation else []
        if launch.conversation and not args.has("-C --cd"):  # Otherwise it asks, if the conversation was elsewhere.
            added += ["--cd", str(launch.cwd)]
        # With the shared server, neither the process nor the transcript would be this run's.
        if not args.has("--no-daemon --remote --cloud") and "--no-daemon" in probe.ask(launch, "--help"):
            added.append("--no-daemon")
        if launch.system_prompt:
            added += ["-c", f"developer_instructions={json.dumps(launch.system_prompt, ensure_ascii=False)}"]
        return Command([*launch.program, *added, *args.words], model=args.value("-m --model"))

    def _for_terminal(self, args: Arguments, launch: Launch) -> Arguments:
        """Codex reports policies that it no longer takes as an option. Nothing wider stands in for them."""
        policy = args.value(_POLICY)
        if policy not in ("untrusted", "on-failure") or not launch.permission_mode:
            return args
        if f"- {policy}:" in probe.ask(launch, "--help"):
            return args
        if policy == "on-failure":
            return args.setting(_POLICY, "on-request")
        # In a folder that the user has opened restricted, it chooses that policy by itself.
        decisions = self.trust_decisions(launch.env)
        if decisions.get(str(launch.cwd), decisions.get(top_of(str(launch.cwd)) or "")) is False:
            return args.without(_POLICY)
        return self.in_mode(args, self.asking_mode)

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        sandbox = permissions.split(mode)[1] or args.value(_SANDBOX)
        return sandbox == "danger-full-access" or (sandbox is None and args.has(_BYPASS))

    def in_mode(self, args: Arguments, mode: str | None) -> Arguments:
        policy, sandbox = permissions.split(mode)
        # These switches stand for a policy and a sandbox, and Codex refuses them beside either.
        if args.has(_BYPASS) and {policy, sandbox} <= {None, "never", "danger-full-access"}:
            return args
        if args.has("--approve-for-me --full-auto") and {policy, sandbox} <= {None, "on-request", "workspace-write"}:
            return args
        if mode:
            args = args.without(f"{_BYPASS} --approve-for-me --full-auto")
        return args.setting(_POLICY, policy).setting(_SANDBOX, sandbox)

    def folder_in(self, args: Sequence[str]) -> str | None:
        return self.options.parse(args).value("-C --cd")

    def without_folder(self, args: Sequence[str]) -> list[str]:
        return self.options.parse(args).without("-C --cd").words

    def trust_decisions(self, env: Mapping[str, str]) -> dict[str, bool]:
        try:
            projects = table(read_toml(places.folder(env, self.store_folder) / "config.toml"), "projects")
        except ByreError:
            return {}
        levels = {folder: text(project, "trust_level") for folder, project in projects.items()}
        return {folder: level == "trusted" for folder, level in levels.items() if level}

    def lacks_login(self, program: Sequence[str], env: Mapping[str, str]) -> bool:
        settings = {}
        with suppress(ByreError):
            settings = read_toml(places.folder(env, self.store_folder) / "config.toml")
        if (provider := text(settings, "model_provider")) not in ("", "openai"):
            return bool(key := text(settings, "model_providers", provider, "env_key")) and key not in env
        if self._has_login_file_or_key(env) or self.args:  # Its arguments may choose a provider.
            return False
        return ask([*program, "login", "status"], env).error == "Not logged in"

    def conversation_in(self, args: Sequence[str]) -> str | None:
        match self.options.parse(args).positionals:
            case ["resume", conversation, *_] if rollouts.ID.fullmatch(conversation):
                return conversation
        return None

    def pasteable(self, text: str) -> str:
        if len(text) > _LONGEST_MESSAGE:
            raise ByreError("invalid", f"codex takes at most {_LONGEST_MESSAGE:,} characters; put the rest in a file")
        return super().pasteable(text)

    def inspect(self, pid: int, store: Path) -> list[Fact]:
        for candidate in places.unwrap(pid, "codex"):
            if conversation := rollouts.current(locks.files_of(candidate, store)):
                return [conversation, *rollouts.worktree_of(store, conversation)]
        return []

    def subagent_transcripts(self, pid: int, store: Path, transcript: Path) -> Iterator[Path]:
        files = (path for candidate in places.unwrap(pid, "codex") for path in locks.files_of(candidate, store))
        return filter(rollouts.is_of_a_subagent, files)

    def running(self, store: Path, among: Container[str] | None = None) -> list[Running]:
        return [Running(pid, thread, self._is_interactive(pid)) for thread, pid in locks.holders(store, among).items()]

    def _is_interactive(self, pid: int) -> bool:
        argv = processes.argv(pid) if pid else []
        return bool(argv) and not self.is_one_off(argv[1:])

    def is_shared_server(self, argv: Sequence[str]) -> bool:
        if not argv or not os.path.basename(argv[0]).startswith("codex") or "app-server" not in argv:
            return False
        return "daemon" in argv or any(word.removeprefix("--listen=").startswith("unix://") for word in argv)

    def conversation_at(self, store: Path, path: Path) -> str | None:
        return rollouts.thread_of(path)

    def transcript(self, store: Path, conversation: str) -> Path | None:
        return rollouts.find(store, conversation)


def _headless(args: Arguments, launch: Launch) -> Command:
    """The app-server ignores the terminal's options, so those that matter become parameters of the thread."""
    launch.refuse_prompt(args.positionals)
    if unfit := args.only("-p --profile --oss --local-provider --remote --cloud --worktree -i --image").words:
        raise ByreError("unsupported", f"codex takes no {unfit[0]} in headless mode")
    bypass, automatic = args.has(_BYPASS), args.has("--approve-for-me --full-auto")
    config: dict[str, object] = {"web_search": "live"} if args.has("--search") else {}
    if folders := args.values("--add-dir"):
        config["sandbox_workspace_write.writable_roots"] = [str(launch.cwd / folder) for folder in folders]
    parameters = {
        "threadId": launch.conversation,
        "excludeTurns": bool(launch.conversation),
        # A new thread that is given its folder and may write there marks it as trusted in the user's config.toml.
        "cwd": launch.conversation and str(launch.cwd),
        "model": args.value("-m --model"),
        "approvalPolicy": "never" if bypass else "on-request" if automatic else args.value("-a --ask-for-approval"),
        "approvalsReviewer": args.has("--approve-for-me") and "auto_review",
        "sandbox": "danger-full-access" if bypass else "workspace-write" if automatic else args.value("-s --sandbox"),
        "developerInstructions": launch.system_prompt,
        "config": config,
    }
    verb = "fork" if launch.fork else "resume" if launch.conversation else "start"
    protocol = CodexAppServer(opening=f"thread/{verb}", parameters={k: v for k, v in parameters.items() if v})
    passed = args.only("-c --config --enable --disable --strict-config").words
    if launch.granted:
        folder = json.dumps(top_of(str(launch.cwd.resolve())) or str(launch.cwd.resolve()), ensure_ascii=False)
        passed = ["-c", f'projects={{{folder}={{trust_level="trusted"}}}}', *passed]
    return Command([*launch.program, "app-server", *passed], protocol=protocol)
