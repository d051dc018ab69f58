"""The hosts and the variables of an agent's model provider, as the user's own configuration names them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from byre.agents.adapter import Adapter
from byre.sandbox.warden.policy import Address

# For agents that serve many providers. One counts once a credential, a log-in or a setting names it.
_KNOWN = {
    "anthropic": "api.anthropic.com platform.claude.com console.anthropic.com",
    "openai": "api.openai.com auth.openai.com chatgpt.com",
    "gemini|google": "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com",
    "github-copilot": "*.githubcopilot.com api.github.com",
    "openrouter": "openrouter.ai",
    "deepseek": "api.deepseek.com",
    "groq": "api.groq.com",
    "mistral": "api.mistral.ai",
    "xai": "api.x.ai",
}
_BASE_URL = re.compile(r"""(?i)(?:base_?url|api_?base|endpoint)["']?\s*[:=]\s*["']?(https?://[^\s"',]+)""")
_KEY_VARIABLE = re.compile(r"""(?i:env_?key|api_?key(?:_env\w*)?)["']?\s*[:=]\s*["']?[${]*(?:env:)?([A-Z][A-Z0-9_]*)""")
_NAMED = r"""(?m)["']({0})["'/-]|: ({0})(/|-|$)"""  # YAML needs no quotes.
_COMMENT = re.compile(r"(?m)^\s*(#|//).*")


def _text_of(settings: Sequence[bytes]) -> str:
    return _COMMENT.sub("", b"\n".join(settings).decode(errors="replace"))


def key_variables(settings: Sequence[bytes]) -> list[str]:
    return _KEY_VARIABLE.findall(_text_of(settings))


def hosts_of(adapter: Adapter, env: Mapping[str, str], settings: Sequence[bytes]) -> list[Address]:
    text, variables = _text_of(settings), adapter.variables
    own = (
        name for name in env if name.startswith(variables.prefixes) and re.search("BASE_URL|API_BASE|ENDPOINT", name)
    )
    stored = (name for name in variables.stored if env.get(name, "").startswith(("http://", "https://")))
    urls = [env[name] for name in dict.fromkeys((*own, *stored))] + _BASE_URL.findall(text)
    names = list(adapter.confined.hosts)
    credentials = " ".join(name for name in variables.credentials if env.get(name)).lower()
    for provider, hosts in _KNOWN.items() if adapter.confined.any_provider else ():
        if re.search(rf"\b({provider})_", credentials) or re.search(_NAMED.format(provider), text):
            names += hosts.split()
    found = [(name, 0) for name in names]
    for url in urls:
        with suppress(ValueError):
            if (parts := urlsplit(url)).hostname and "*" not in parts.hostname:
                found.append((parts.hostname, parts.port or 0))
    return found
