"""The operation on what a repository may make a headless agent run."""

from msgspec import Struct

from byre.api.operation import Operation
from byre.api.parameters import Nothing


class TrustFolder(Nothing, frozen=True, kw_only=True):
    path: str
    trusted: bool = True


class FolderTrust(Struct, frozen=True):
    root: str  # The repository's main checkout, or the folder itself outside one.
    trusted: bool


TABLE = [
    Operation(
        "folders.trust",
        TrustFolder,
        FolderTrust,
        "Let headless agents load a repository's own hooks, servers and extensions, or no longer.",
    )
]
