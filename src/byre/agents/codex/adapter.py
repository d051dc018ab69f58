"""Codex: its command line and its files. It gets no hooks, because it would ask the user to trust them."""

import json
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from byre.agents import places, probe
from byre.agents.adapter import Adapter, Command, Launch, Running
from byre.agents.arguments import Arguments, Grammar
from byre.agents.codex import locks, permissions, rollouts
from byre.agents.codex.app_server import CodexAppServer
from byre.agents.codex.transcript import CodexTranscript
from byre.agents.shapes import table, text
from byre.config.toml_file import read_toml
from byre.model.errors import ByreError
from byre.model.facts import Fact
from byre.system import processes
from byre.system.repository import top_of

_GRAMMAR = Grammar(
    switches="""-h --help -V --version --oss --search --no-alt-screen --no-daemon --strict-config --cloud --worktree
        --approve-for-me --full-auto --yolo --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust
        --last --all --include-non-interactive""",
    valued="""-c --config --enable --disable --remote --remote-auth-token-env --env -m --model --local-provider
        -p --profile -s --sandbox -C --cd --add-dir -a --ask-for-approval""",
    variadic="-i --image",
)
_SUBCOMMANDS = """a agents app app-server apply archive cloud completion debug delete doctor e exec exec-server
    execpolicy features help login logout mcp mcp-server migrate-nfs-db migrate-rollouts plugin proto queue
    remote-control review sandbox unarchive update"""
_FIRST_RUN_ONLY = "--last --all --include-non-interactive -i --image --worktree"
_BYPASS = "--yolo --dangerously-bypass-approvals-and-sandbox"
_POLICY, _SANDBOX = "--ask-for-approval -a", "--sandbox -s"
_LONGEST_MESSAGE = 1 << 20


class Codex(Adapter):
    name = "codex"
    programs = ("codex",)
    packages = ("@openai/codex",)
    install = "npm install -g @openai/codex"
    apps = ("codex",)
    folder_variable = "CODEX_HOME"
    stored_variables = ("OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT", "CODEX_SQLITE_HOME")
    credential_variables = ("OPENAI_API_KEY", "CODEX_API_KEY", "AZURE_OPENAI_API_KEY")
    variable_prefixes = ("OPENAI_", "CODEX_")
    markers = (
        "CODEX_APPLY_PATCH_PRESERVE_LINE_ENDINGS",
        "CODEX_CI",
        "CODEX_MANAGED_BY_NPM",
        "CODEX_MANAGED_PACKAGE_ROOT",
        "CODEX_PERMISSION_PROFILE",
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
        "CODEX_TOOL_CALL_ID",
        "CODEX_VERSION",
    )
    resumes = True
    forks = True
    shield = " "
    protocol = CodexAppServer
    reader = CodexTranscript
    shelf = ("sessions", 4)
    grammar = _GRAMMAR
    asking_mode = "on-request,read-only"
    harmless_options = "-m --model --no-alt-screen"
    unknown_command = re.compile(r"Unrecognized command '/")
    project_files = (".codex",)

    def command(self, launch: Launch) -> Command:
        args = _GRAMMAR.parse(launch.args)
        if self.is_one_off(launch.args):
            return launch.one_off()
        args = self.in_mode(args.setting("--model -m", launch.model), launch.permission_mode)
        if launch.mode == "headless":
            return _headless(args, launch)
        args = self._for_terminal(args, launch)
        added = ["fork" if launch.fork else "resume", launch.conversation] if launch.conversation else []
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
        return _GRAMMAR.parse(args).value("-C --cd")

    def without_folder(self, args: Sequence[str]) -> list[str]:
        return _GRAMMAR.parse(args).without("-C --cd").words

    def trust_decisions(self, env: Mapping[str, str]) -> dict[str, bool]:
        try:
            projects = table(read_toml(self.store(env) / "config.toml"), "projects")
        except ByreError:
            return {}
        levels = {folder: text(project, "trust_level") for folder, project in projects.items()}
        return {folder: level == "trusted" for folder, level in levels.items() if level}

    def is_one_off(self, args: Sequence[str]) -> bool:
        parsed = _GRAMMAR.parse(args)
        return parsed.has("-h --help -V --version") or parsed.subcommand in _SUBCOMMANDS.split()

    def lasting_args(self, args: Sequence[str]) -> list[str]:
        return _GRAMMAR.parse(args).options().without(_FIRST_RUN_ONLY).words

    def conversation_in(self, args: Sequence[str]) -> str | None:
        match _GRAMMAR.parse(args).positionals:
            case ["resume", conversation, *_] if rollouts.ID.fullmatch(conversation):
                return conversation
        return None

    def resume_args(self, conversation: str) -> list[str]:
        return ["resume", conversation]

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
        return [Running(pid, thread, _is_interactive(pid)) for thread, pid in locks.holders(store, among).items()]

    def is_shared_server(self, argv: Sequence[str]) -> bool:
        if not argv or not os.path.basename(argv[0]).startswith("codex") or "app-server" not in argv:
            return False
        return "daemon" in argv or any(word.removeprefix("--listen=").startswith("unix://") for word in argv)

    def store(self, env: Mapping[str, str]) -> Path:
        return places.folder(env, "CODEX_HOME", ".codex")

    def transcripts(self, store: Path) -> Iterator[tuple[str, Path]]:
        return rollouts.every(store)

    def conversation_at(self, store: Path, path: Path) -> str | None:
        return rollouts.thread_of(path)

    def transcript(self, store: Path, conversation: str) -> Path | None:
        return rollouts.find(store, conversation)


def _is_interactive(pid: int) -> bool:
    argv = processes.argv(pid) if pid else []
    return bool(argv) and _GRAMMAR.parse(argv[1:]).subcommand not in _SUBCOMMANDS.split()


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
