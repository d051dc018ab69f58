"""Finds the forge of a remote. It asks only the programs' own settings, so it works offline and costs no quota."""

import os
import re
from collections.abc import Iterator, Mapping

from byre.forge.forge import Forge
from byre.forge.github import GitHub
from byre.forge.gitlab import GitLab
from byre.forge.remote import Remote, parse
from byre.model.errors import ByreError
from byre.system.commands import ask, locate

_KNOWN: dict[str, type[Forge]] = {"github.com": GitHub, "gitlab.com": GitLab}
_OTHER_NAME = re.compile(r"(?:www|ssh|altssh)\.(git(?:hub|lab)\.com)")
_UNSUPPORTED = ("bitbucket.org", "codeberg.org", "git.sr.ht", "dev.azure.com", "ssh.dev.azure.com")


def forge_for(remote_url: str, env: Mapping[str, str]) -> Forge:
    remote = parse(remote_url)
    for host in _hosts(remote, env):
        if host in _UNSUPPORTED:
            raise ByreError("missing", f"pull requests need a remote on GitHub or GitLab, and {host} is neither")
        for kind, program in _installed(host, env):
            if forge := kind.logged_in(program, host, remote, env):
                return forge
        if host in _KNOWN:
            break
    raise _lacking(host, env)


def _hosts(remote: Remote, env: Mapping[str, str]) -> Iterator[str]:
    """The names under which the user may have logged in."""
    if remote.port:
        yield f"{remote.host}:{remote.port}"
    yield _usual(remote.host)
    if not remote.on_web and (ssh := locate("ssh", env)):
        # An alias in ssh's settings is how people keep two accounts apart. -G only prints those settings.
        found = re.search(r"^hostname (\w[\w.-]*)$", ask([ssh, "-G", remote.host], env).output, re.MULTILINE)
        if found and found[1].lower() != remote.host:
            yield _usual(found[1].lower())


def _usual(host: str) -> str:
    return found[1] if (found := _OTHER_NAME.fullmatch(host)) else host


def _kinds(host: str) -> list[type[Forge]]:
    """The likelier one first."""
    if host in _KNOWN:
        return [_KNOWN[host]]
    return [GitLab, GitHub] if "gitlab" in host else [GitHub, GitLab]


def _installed(host: str, env: Mapping[str, str]) -> list[tuple[type[Forge], str]]:
    return [(kind, os.path.abspath(path)) for kind in _kinds(host) if (path := locate(kind.program_name, env))]


def _lacking(host: str, env: Mapping[str, str]) -> ByreError:
    names = [kind.program_name for kind in _kinds(host)]
    present = [kind.program_name for kind, _ in _installed(host, env)]
    causes = [f"{name} is not logged in to it" if name in present else f"there is no {name} on PATH" for name in names]
    steps = [
        f"{'' if name in present else f'install {name} and '}run `{name} auth login --hostname {host}`"
        for name in names
    ]
    if host in _KNOWN:
        return ByreError("missing", f"the remote is on {host}, and {causes[0]}; {steps[0]}")
    ways = (f"if it is {kind.__name__}, {step}" for kind, step in zip(_kinds(host), steps, strict=True))
    return ByreError("missing", f"the remote is on {host}, but {' and '.join(causes)}; {'; '.join(ways)}")
