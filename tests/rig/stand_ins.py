"""Programs that cannot run here, replaced by scripts that record how they were called."""

import json
import sys
from pathlib import Path

_PYTHON = """import json, sys
args = sys.argv[1:]
with open({log!r}, "a") as log:
    print(json.dumps(args), file=log)
{behaviour}
"""


class StandIn:
    """`behaviour` is Python that sees the arguments as `args`. `sys.exit("why")` fails."""

    def __init__(self, path: Path, behaviour: str = "") -> None:
        self.path = path
        self._log = Path(f"{path}.calls")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._log.write_text("")
        Path(f"{path}.py").write_text(_PYTHON.format(log=str(self._log), behaviour=behaviour))
        path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "$0.py" "$@"\n')
        path.chmod(0o755)

    @property
    def calls(self) -> list[list[str]]:
        return [json.loads(line) for line in self._log.read_text().splitlines()]
