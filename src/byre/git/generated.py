"""Tells ignored files that a tool generated, and can generate again, from those that somebody wrote.

A folder's name is not enough: people and agents also write into `.cache`, `coverage` and `build`. Either the folder
must declare itself a cache, or the file must be one that its tool is known to put there.
"""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

# Formats that nobody writes by hand.
_FILES = ("*.pyc", "*.o", "*.class", "*.tsbuildinfo", ".eslintcache", ".coverage", ".DS_Store")
# By a folder's name, what its tool writes directly inside it.
_CONTENTS = {
    "node_modules": ".bin .cache .pnpm .bun .prisma .tmp .vite .vite-temp .pnpm-workspace-state*.json",
    ".next": "BUILD_ID cache dev diagnostics package.json server standalone static trace types *-manifest.js* "
    "export-marker.json required-server-files.js* *.nft.json",
    ".nuxt": "dev dist manifest schema types *.d.ts tsconfig*.json nuxt.json",
    ".svelte-kit": "generated output types *.d.ts tsconfig.json",
    ".turbo": "cache cookies daemon turbo-*.log",
    ".gradle": "[0-9]*.[0-9]* buildOutputCleanup configuration-cache vcs-1 file-system.probe",
    ".hypothesis": "constants examples tmp unicode_data .gitignore",
    "*.egg-info": "PKG-INFO SOURCES.txt dependency_links.txt entry_points.txt requires.txt top_level.txt *zip-safe",
    "coverage": "lcov.info lcov-report clover.xml coverage-final.json coverage-summary.json",
    "htmlcov": "*_py.html *index.html status.json coverage_html*.js style*.css keybd_*.png favicon_*.png .gitignore",
}
_VENV_ENTRIES = ("bin", "etc", "include", "lib", "lib64", "share", "pyvenv.cfg", ".gitignore", ".lock")
# What npm, pnpm and Yarn write last when they install into node_modules.
_INSTALL_MARKERS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")


def is_generated(top: str, path: str) -> bool:
    """Whether this ignored file, or this whole folder, is generated. A folder that is not may hold generated files."""
    folder, full = top, f"{top}/{path}"
    for name in path.split("/"):
        if folder != top and _is_tool_output(folder, name, full):
            return True
        folder = f"{folder}/{name}"
    if os.path.isdir(full) and not os.path.islink(full):
        return os.path.isfile(f"{full}/CACHEDIR.TAG")
    return matches_any(os.path.basename(path), _FILES)


def _is_tool_output(folder: str, name: str, full: str) -> bool:
    """`full` is the folder's entry `name`, or something under it."""
    kind = os.path.basename(folder)
    if os.path.isfile(f"{folder}/CACHEDIR.TAG"):
        return True
    if name in _VENV_ENTRIES and os.path.isfile(f"{folder}/pyvenv.cfg"):
        return True
    if any(fnmatchcase(kind, known) and matches_any(name, names.split()) for known, names in _CONTENTS.items()):
        return True
    return kind == "node_modules" and (name in _INSTALL_MARKERS or _is_unpatched_package(folder, name, full))


def _is_unpatched_package(modules: str, name: str, full: str) -> bool:
    """Whether `full` is in an installed package, and has not been modified since the install."""
    package = f"{modules}/{name}"
    if not (name.startswith("@") or os.path.islink(package) or os.path.isfile(f"{package}/package.json")):
        return False
    markers = filter(os.path.exists, (f"{modules}/{marker}" for marker in _INSTALL_MARKERS))
    installed = max(map(os.path.getmtime, markers), default=None)
    if installed is None or os.path.islink(full):
        return True
    below = (f"{folder}/{file}" for folder, _, files in os.walk(full) for file in files)
    return all(os.lstat(path).st_mtime <= installed for path in (below if os.path.isdir(full) else [full]))


def matches_any(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
