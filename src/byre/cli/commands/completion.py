"""Print the completion script for a shell.

For bash, add `eval "$(byre completion bash)"` to ~/.bashrc; for zsh, the like to ~/.zshrc, after compinit.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import whole_parser
from byre.cli.talk import ask, called

HAS_JSON = False
_PREAMBLES = {
    "bash": """
_byre_sessions() {
  local name
  byre completion sessions 2>/dev/null | while IFS= read -r name; do
    if [[ $name == "$1"* ]]; then printf '%q\\n' "$name"; fi
  done
}
""",
    "zsh": """
_byre_sessions() {
  local -a names=(${(f)"$(byre completion sessions 2>/dev/null)"})
  compadd -a names
}
""",
}


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "shell", choices=[*_PREAMBLES, "sessions"], help="`sessions` is for the scripts: it prints names"
    )


def run(args: Namespace) -> None:
    if args.shell == "sessions":
        for session in ask("sessions.list"):
            print(called(session))
        return
    import shtab

    from byre.agents.configuration import Configuration
    from byre.system.paths import Home

    agents = [agent.name for agent in Configuration(Home.locate()).catalog]
    print(shtab.complete(whole_parser(agents), args.shell, preamble=_PREAMBLES[args.shell]))
