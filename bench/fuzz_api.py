"""Fuzz the HTTP API from its own document, with schemathesis: `python bench/fuzz_api.py [OPERATION...]`."""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))  # Or bench/fuzz.py would hide the package.

import hypothesis
import requests
import schemathesis
from schemathesis import Case, GenerationMode
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from byre.api.openapi import document
from byre.api.operations import OPERATIONS
from fuzz.confinement import COMMANDS, LONGEST_WAIT, Confinement, configuration
from rig.byre import Byre
from rig.receiver import Receiver
from rig.web import Web
from rig.world import World

HANG_SECONDS, RESTOCK_EVERY, MOST_SESSIONS = 30, 20, 8
CHECKS = [checks.status_code_conformance, checks.content_type_conformance, checks.response_schema_conformance]


def name_of(case: Case) -> str:
    return case.path.rpartition("/")[2]


def generate(names: list[str], examples: int, seed: int) -> list[Case]:
    """Made before any is sent, so that the operations can be shuffled among each other."""
    cases: list[Case] = []
    for found in schemathesis.openapi.from_dict(document(private=True)).get_all_operations():
        name = (operation := found.ok()).path.rpartition("/")[2]
        if name in ("daemon.stop", "sessions.shell") or (names and name not in names):
            continue
        for mode, count in ((GenerationMode.POSITIVE, examples), (GenerationMode.NEGATIVE, examples // 4 + 1)):

            @hypothesis.seed(seed)
            @hypothesis.settings(
                max_examples=count, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
            )
            @hypothesis.given(operation.as_strategy(mode))
            def collect(case: Case) -> None:
                cases.append(case)

            collect()
    return cases


def confine(case: Case, confinement: Confinement) -> None:
    case.query = confinement.of(case.query)
    case.body = body = confinement.of(case.body)
    for given in (case.query, body):
        if isinstance(given, dict) and name_of(case) != "hosts.restore" and confinement.chance.random() < 0.8:
            for key in ("host", "range", "reviewed"):  # None that is made up exists, so the call would stop there.
                given.pop(key, None)
    if isinstance(body, dict) and (operation := OPERATIONS.get(name_of(case))):
        if "timeout" in operation.takes.__struct_fields__ and type(body.get("timeout")) in (int, float, type(None)):
            body["timeout"] = min(body.get("timeout") or LONGEST_WAIT, LONGEST_WAIT)
        if operation.name == "sessions.new" and not body.get("agent"):
            body.setdefault("args", COMMANDS[0])


def restock(web: Web, confinement: Confinement) -> None:
    """Keep a few sessions of each kind, some work to merge, and a request, and note the ids."""
    project, sessions = str(confinement.world.project), web.call("sessions.list", all=True)
    for session in sessions[:-MOST_SESSIONS]:
        web.post("sessions.close", session=session["id"])
        web.post("sessions.forget", sessions=[session["id"]])
    live = [session for session in sessions[-MOST_SESSIONS:] if session["pid"]]
    if not any(session["base"] for session in live):
        made = web.post("sessions.new", args=["cat"], cwd=project, worktree=True).json
        if "cwd" in made:
            Path(made["cwd"], made["id"]).write_text("work\n")
    asker = next((session for session in live if session["mode"] == "headless"), None)
    asker = asker or web.post("sessions.new", agent="asker", cwd=project, headless=True).json
    turn = web.post("turns.send", session=asker.get("id", ""), text="go", wait=True, timeout=LONGEST_WAIT).json
    ids = {f: [item["id"] for item in web.call(f"{f}s.list")] for f in ("session", "request", "workspace")}
    confinement.ids = ids | {"turn": [*confinement.ids.get("turn", [])[-2:], turn.get("id", "")]}


def send(case: Case, web: Web, http: requests.Session) -> tuple[int, str]:
    """The answer's status, and what is wrong with it."""
    try:
        call = case.as_transport_kwargs(base_url=web.url, headers={"Authorization": f"Bearer {web.token}"})
        call["headers"]["Authorization"] = f"Bearer {web.token}"
        with http.request(**call, timeout=HANG_SECONDS, stream=True, allow_redirects=False) as response:
            if response.headers["Content-Type"] == "text/event-stream":
                return response.status_code, ""  # It has no end.
            # A wait whose time is up has a 504 for its proper answer.
            if response.status_code >= 500 and '"code":"timeout"' not in response.text:
                return response.status_code, response.text
            case.validate_response(response, checks=CHECKS)
            return response.status_code, ""
    except FailureGroup as failures:
        return response.status_code, "; ".join(f"{each.title}: {each.message}" for each in failures.exceptions)
    except (UnicodeError, requests.exceptions.InvalidHeader, requests.exceptions.InvalidJSONError):
        return 0, ""  # HTTP cannot carry it.
    except requests.RequestException as error:
        return 0, f"no answer: {error!r}"


def trial(web: Web, cases: list[Case], confinement: Confinement) -> Iterator[tuple[Case, int, str]]:
    confinement.chance.shuffle(cases)
    with requests.Session() as http:
        http.trust_env = False
        for number, case in enumerate(cases):
            if number % RESTOCK_EVERY == 0:
                restock(web, confinement)
            confine(case, confinement)
            yield case, *send(case, web, http)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", metavar="OPERATION")
    parser.add_argument("--examples", type=int, default=40, help="valid calls of each operation")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with World() as world, Byre(world) as byre, Receiver() as receiver, ExitStack() as stack:
        hypothesis.configuration.set_hypothesis_home_dir(world.home / "hypothesis")
        world.write(".bash_profile", "".join(f"export {key}={shlex.quote(text)}\n" for key, text in world.env.items()))
        subprocess.run(["git", "commit", "-qm", "First", "--allow-empty"], cwd=world.project, env=world.env, check=True)
        byre.configure(configuration(world))
        children = [stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE)) for _ in range(8)]
        confinement = Confinement(world, Random(args.seed), [child.pid for child in children], receiver.subscription())
        web, daemon = Web(byre), byre.daemon_pid()
        statuses: dict[str, Counter[int]] = defaultdict(Counter)
        faults: dict[tuple[str, str], str] = {}
        for case, status, fault in trial(web, generate(args.operations, args.examples, args.seed), confinement):
            statuses[name_of(case)][status] += 1
            if fault:
                sent = json.dumps([case.query, case.body], default=repr)
                faults.setdefault(
                    (name_of(case), re.sub(r"[0-9a-f]{6,}", "", fault)[:80]), f"{fault[:600]}\n{sent[:900]}"
                )
        if byre.daemon_pid() != daemon:
            faults["daemon", ""] = "it died"
        if "Traceback" in (log := byre.log()):
            faults["daemon.log", ""] = log
    for name, counts in sorted(statuses.items()):
        print(f"{name:22}", "  ".join(f"{status or 'unsent'}: {count}" for status, count in sorted(counts.items())))
    for (name, _), fault in faults.items():
        print(f"\nFAULT in {name}: {fault}")
    print(f"\n{sum(map(Counter.total, statuses.values())):,} calls of {len(statuses)} operations, {len(faults)} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
