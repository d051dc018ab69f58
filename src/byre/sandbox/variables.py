"""A sandbox's environment. A variable goes in only if it is known to be harmless, is its agent's, or was given."""

import re
from collections.abc import Collection, Mapping

from byre.agents.adapter import Adapter

_HARMLESS = re.compile(
    r"""PATH|HOME|USER|LOGNAME|SHELL|PWD|LANG|LANGUAGE|LC_\w+|TZ|TERM|TERMINFO\w*|TERM_PROGRAM|COLORTERM|COLORFGBG
    |(NO|FORCE)_COLOR|EDITOR|VISUAL|PAGER|LESS|CI|DO_NOT_TRACK|DISABLE_[A-Z_]+|XDG_(CONFIG|DATA)_HOME
    |BYRE_(SESSION|PORT|ROOT|BRANCH|PLATFORM)|OSC7577_TOKEN|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)
    |(JAVA|RUSTUP|VOLTA|PNPM|ANDROID)_HOME|GOROOT|VIRTUAL_ENV|CONDA_PREFIX|NVM_DIR|(PYENV|RBENV|DOTNET)_(ROOT|VERSION)
    |ASDF_(DATA_)?DIR|HOMEBREW_(PREFIX|CELLAR)|NODE_ENV|PKG_CONFIG_PATH|LOCALE_ARCHIVE""",
    re.VERBOSE,
)
CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    "NIX_SSL_CERT_FILE",
)
# They make any program load code, and the warden is one that runs outside.
LOADS_CODE = re.compile(r"(LD|DYLD)_\w+|GCONV_PATH|LOCPATH")
_CACHES = {
    "NODE_COMPILE_CACHE": "/node",
    "XDG_CACHE_HOME": "",
    "XDG_STATE_HOME": "/state",
    "npm_config_cache": "/npm",
    "npm_config_store_dir": "/pnpm",
    "YARN_GLOBAL_FOLDER": "/yarn",
    "BUN_INSTALL_CACHE_DIR": "/bun",
    "CARGO_HOME": "/cargo",
    "GOPATH": "/go",
    "GRADLE_USER_HOME": "/gradle",
}
_DIRECT = "localhost,127.0.0.1,::1"


def passed(env: Mapping[str, str], adapter: Adapter | None, named: Collection[str]) -> list[str]:
    own = {*named, *CERTIFICATES}
    if adapter:
        own |= {*adapter.variables.stored, *adapter.variables.credentials, *adapter.env, adapter.folder_variable or ""}
    prefixes = adapter.variables.prefixes if adapter else ()
    late = ("BYRE_SESSION", "BYRE_PORT", "BYRE_ROOT", "BYRE_BRANCH", "OSC7577_TOKEN", "TERM", "TERM_PROGRAM", "PWD")
    names = dict.fromkeys((*env, *late, "COLORTERM"))
    return [name for name in names if name in own or name.startswith(prefixes) or _HARMLESS.fullmatch(name)]


def fixed(cache: str) -> dict[str, str]:
    """Tools keep their downloads in the sandbox's own cache, and Node's use the proxy."""
    caches = {name: cache + folder for name, folder in _CACHES.items()}
    return caches | {"NO_PROXY": _DIRECT, "no_proxy": _DIRECT, "NODE_USE_ENV_PROXY": "1"}
