"""Works out a sandbox's policy, and the command that runs a program under it. All of this blocks."""

import os
from collections.abc import Mapping, Sequence

from msgspec import Struct

from byre.agents import places
from byre.agents.adapter import Adapter
from byre.agents.catalog import Agent, Catalog
from byre.agents.trust import root_of
from byre.config.addresses import parse_address
from byre.config.repository import own_settings
from byre.config.settings import Settings
from byre.git.program import Git
from byre.model.errors import ByreError
from byre.model.records import Boundary
from byre.sandbox import git_sync, git_view, proof, protected, providers, variables
from byre.sandbox.agent_state import AgentState
from byre.sandbox.git_view import View
from byre.sandbox.mounts import Mounts
from byre.sandbox.warden import beneath
from byre.sandbox.warden.policy import VARIABLE, Policy, is_within
from byre.system import own
from byre.system.commands import locate
from byre.system.paths import Home, replace_file
from byre.system.repository import repository_of, top_of
from byre.system.sandboxes import marked_around, place_of

# Agents run commands in log-in shells, whose PATH the system's profile replaces, and the user's is not there to mend.
_PROFILE = b'export PATH="$BYRE_PATH"\n'


class Job(Struct, frozen=True, kw_only=True):
    """What is particular to one program in a sandbox."""

    cwd: str
    env: Mapping[str, str]
    named: Sequence[str] = ()  # Further variables that go in.
    run_folder: str = ""  # If a keeper holds it.
    follows_failure: bool = False  # The agent's last run never got ready.
    opens_terminal: bool = False  # It is the agent's own interface.
    # Another checkout, in which it runs in place of the workspace, with the real repository to read.
    checkout: str | None = None
    reads_only: bool = False  # In that checkout.
    read: Sequence[str] = ()
    write: Sequence[str] = ()


class Confined(Struct, frozen=True):
    prefix: list[str]
    env: dict[str, str]  # Added to the job's.


class Confiner(Struct, frozen=True):
    home: Home
    settings: Settings
    catalog: Catalog

    def _secret(self, env: Mapping[str, str]) -> list[str]:
        stores = (agent.adapter.store(env) for agent in self.catalog)
        data = os.path.dirname(self.home.sandboxes)
        return [self.home.state, self.home.config, data, *(str(store) for store in stores if store)]

    def folder_for(self, cwd: str, env: Mapping[str, str]) -> str:
        """What a sandbox that starts in `cwd` may write to: its checkout, or else that folder."""
        cwd = os.path.realpath(cwd)
        secret = [os.path.realpath(path) for path in (env.get("HOME", "/"), *self._secret(env))]
        for folder in filter(None, (top_of(cwd), cwd)):
            if not (held := next((path for path in secret if is_within(path, folder)), None)):
                break
        else:
            raise ByreError("invalid", f"a sandbox in {cwd} could change {held}; start it in a project's folder")
        if (around := marked_around(self.home.sandboxes, folder)) not in (None, folder):
            raise ByreError(
                "conflict", f"{folder} is inside the sandbox of {around}; start it there, or forget that one's sessions"
            )
        return folder

    def mark(self, folder: str) -> str:
        """Returns its place."""
        if not os.path.exists(f"{(place := place_of(self.home.sandboxes, folder))}/folder"):
            os.makedirs(self.home.sandboxes, mode=0o700, exist_ok=True)
            os.makedirs(place, mode=0o700, exist_ok=True)
            replace_file(f"{place}/folder", os.fsencode(folder))
        return os.path.realpath(place)

    def confine(self, boundary: Boundary, job: Job) -> Confined:
        try:
            policy = self._policy(boundary, job)
        except OSError as error:
            raise ByreError("failed", f"cannot prepare the sandbox of {boundary.folder}: {error}") from None
        held_back = {name: job.env[name] for name in job.env if variables.LOADS_CODE.fullmatch(name)}
        policy.variables = [*policy.variables, *(item for item in held_back.items() if item[0] in policy.passed)]
        return Confined(list(own.WARDEN), {VARIABLE: policy.encode()} | dict.fromkeys(held_back, ""))

    def _policy(self, boundary: Boundary, job: Job) -> Policy:
        env, policy, folder = job.env, Policy(), job.checkout or boundary.folder
        if "HOME" not in env:
            raise ByreError("missing", "a sandbox needs HOME, to know what to hide; export it")
        if os.path.realpath(folder) != folder or not is_within(os.path.realpath(job.cwd), folder):
            raise ByreError("forbidden", f"{job.cwd} is outside its sandbox, {folder}; start a new session there")
        policy.program = proof.require_sandbox(env, self.home.sandboxes)
        policy.place, policy.folder, policy.keeper = self.mark(boundary.folder), folder, job.run_folder
        policy.daemon, policy.shares_network = self.home.socket, job.checkout is None
        policy.hidden = [self.home.database, self.home.config_file]

        mounts = Mounts(env["HOME"], self._secret(env), self.home.sandboxes)
        mounts.add("read" if job.reads_only else "write", folder, folder)
        mounts.place_for(job.cwd)
        own_variables = _furnish_home(policy.place, mounts, env)
        agent = self.catalog.running(boundary.agent, boundary.like) if boundary.agent else None
        adapter, named = agent.adapter if agent else None, [*boundary.given, *job.named]
        cwds = list(dict.fromkeys((*boundary.began_in, os.path.realpath(job.cwd))))
        if adapter:
            named += self._furnish(policy, mounts, adapter, job, cwds)
        self._show_the_rest(mounts, agent, job)

        git = self._git(folder, env)
        settings = {} if git is None else self._show_repository(policy, mounts, git, job)
        if job.checkout is None:
            policy.reserved, policy.kept = protected.paths(folder, cwds, adapter, git)
        listed = [*self.settings.sandbox.hosts, *own_settings(root_of(boundary.folder), self.settings).hosts]
        policy.hosts = [*policy.hosts, *filter(None, map(parse_address, listed))]
        policy.mounts, policy.passed = mounts.all(), variables.passed(env, adapter, named)
        policy.variables = [*(own_variables | settings).items(), *policy.variables]
        return policy

    def _furnish(self, policy: Policy, mounts: Mounts, adapter: Adapter, job: Job, cwds: list[str]) -> list[str]:
        """Returns the variables that its settings name as keys."""
        state = AgentState(adapter, job.env, policy.place, mounts)
        state.furnish(cwds, job.run_folder)
        if job.follows_failure:
            state.remove_rebuilt()
        policy.logins, policy.hosts = state.logins, providers.hosts_of(adapter, job.env, state.settings)
        policy.unneeded = [(name, 0) for name in adapter.confined.unneeded]
        policy.unneeded_at_start = adapter.confined.unneeded_at_start if job.opens_terminal else ()
        store = str(adapter.store(job.env))
        policy.variables = [(name, value.replace("{store}", store)) for name, value in adapter.confined.env.items()]
        return providers.key_variables(state.settings)

    def _show_the_rest(self, mounts: Mounts, agent: Agent | None, job: Job) -> None:
        env, wanted = job.env, self.settings.sandbox
        for kind, paths in (("write", (*wanted.write, *job.write)), ("read", (*wanted.read, *job.read))):
            for path in paths:
                mounts.show(str(places.folder(env, path)), kind, is_wanted=True)
        mounts.show_toolchains(env)
        for word in agent.program(env) if agent else ():
            mounts.show_program(str(places.folder(env, word)) if "/" in word else locate(word, env) or "")
        for name in variables.CERTIFICATES:
            mounts.show(env.get(name, ""))
        if job.run_folder:
            mounts.add("read", f"{job.run_folder}/inside", mounts.place_for(f"{job.run_folder}/inside"))

    def _git(self, folder: str, env: Mapping[str, str]) -> Git | None:
        if top_of(folder) != folder:
            return None
        os.makedirs(self.home.git, mode=0o700, exist_ok=True)
        return Git.find(folder, env, None, self.home.git, self.home.sandboxes)

    def _show_repository(self, policy: Policy, mounts: Mounts, git: Git, job: Job) -> dict[str, str]:
        if job.checkout is None:
            git_sync.sync(git, view := View(policy.place, git.folder))
            settings = view.write_settings(git, mounts)
            view.mount(mounts)
            return settings
        repository, (local, personal) = repository_of(git.folder), git_view.safe_settings(git, mounts)
        version = git.maybe("config", "--local", "--get-regexp", r"^(core\.repositoryformatversion|extensions\..*)$")
        essentials = git_view.spelled([line.partition(" ")[::2] for line in (version or "").splitlines()])
        beneath.write(policy.place, "borrowed/config", essentials + local)
        beneath.write(policy.place, "borrowed/personal", personal)
        mounts.add("read", repository, repository)
        mounts.add("read", f"{policy.place}/borrowed", f"{policy.place}/borrowed")
        mounts.add("read", f"{policy.place}/borrowed/config", f"{repository}/config")
        git_view.show_alternates(repository, mounts)
        return {"GIT_CONFIG_GLOBAL": f"{policy.place}/borrowed/personal"}


def _furnish_home(place: str, mounts: Mounts, env: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that go with it."""
    home = os.path.realpath(env["HOME"])
    beneath.make_folder(place, "cache")
    mounts.add("write", f"{place}/cache", f"{home}/.cache")
    if not os.path.exists(profile := f"{place}/profile"):
        beneath.write(place, "profile", _PROFILE)
    for name in (".profile", ".zprofile"):
        mounts.add("read", profile, f"{home}/{name}")
    return variables.fixed(f"{home}/.cache") | {"BYRE_PATH": env.get("PATH", os.defpath)}
