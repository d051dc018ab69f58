"""Codex has no one permission mode. byre spells it as the approval policy and the sandbox: "never,read-only"."""

from byre.agents.adapter import Message
from byre.agents.shapes import text
from byre.model.errors import ByreError

POLICIES = ("untrusted", "on-failure", "on-request", "never")
SANDBOXES = {
    "readOnly": "read-only",
    "workspaceWrite": "workspace-write",
    "dangerFullAccess": "danger-full-access",
}


def spell(policy: str, sandbox: str, profile: Message) -> str | None:
    """What has no name is left out, and so stays with Codex's own configuration. That includes the user's profiles."""
    sandbox = SANDBOXES.get(sandbox, sandbox)
    builtin = text(profile, "id")[:1] in ("", ":") and sandbox in SANDBOXES.values()
    return ",".join([policy] * (policy in POLICIES) + [sandbox] * builtin) or None


def split(mode: str | None) -> tuple[str | None, str | None]:
    """The policy and the sandbox."""
    policy = sandbox = None
    for word in mode.split(",") if mode else ():
        if word in POLICIES:
            policy = word
        elif word in SANDBOXES.values():
            sandbox = word
        else:
            known = ", ".join([*POLICIES, *SANDBOXES.values()])
            raise ByreError("invalid", f"codex has no permission mode {word!r}; join any of {known} with a comma")
    return policy, sandbox
