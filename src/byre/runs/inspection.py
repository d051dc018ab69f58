"""What `show` and `explain` tell about a session."""

import shlex

from msgspec import structs

from byre.agents import secrets
from byre.agents.catalog import COMMAND, Catalog
from byre.agents.rights import Rights, rights_in
from byre.api.results import Details, Explanation, Opinion
from byre.core.session import Session
from byre.model.verdict import opinions
from byre.runs.run import Run
from byre.runs.runs import Runs


def rights_of(session: Session, runs: Runs, catalog: Catalog) -> Rights:
    return rights_in(session.record.agent_spec, runs.agent_of(session) if session.holds_agent else catalog.get(COMMAND))


def details(session: Session, runs: Runs, catalog: Catalog) -> Details:
    agent = runs.agent_of(session)
    record, adapter = session.record, agent.adapter
    command, (args, _) = None, secrets.conceal(record.spec.args)  # An earlier version stored them as given.
    if record.conversation and adapter.resumes:
        variable = adapter.folder_variable
        account = record.spec.variables.get(variable) if variable else None
        words = [*agent.program({}), *adapter.resume_args(record.conversation)]
        words += [] if record.run.guest else args
        command = (f"{variable}={shlex.quote(account)} " if account else "") + shlex.join(words)
    return Details(
        **structs.asdict(structs.replace(session.shown, unasked=rights_of(session, runs, catalog).unasked)),
        args=args,
        transcript=record.transcript,
        resume_command=command,
        notes=record.run.notes,
        at_stake=_at_stake(session, runs.live(session)),
    )


def _at_stake(session: Session, run: Run | None) -> str | None:
    if run:
        return run.at_stake()
    return f"it has background work: {session.shown.reason}" if session.state == "background" else session.why_busy


def explain(session: Session, runs: Runs) -> Explanation:
    shown = session.shown
    if (run := runs.live(session)) is None:
        return Explanation(shown.state, shown.reason, [Opinion("exit", shown.state, shown.reason)], None)
    evidence, draft = run.evidence, None
    if run.console and (rules := run.agent.rules):
        with run.console.screen as emulator:
            view = emulator.view()
        evidence = structs.replace(evidence, sighting=evidence.sighting or rules.judge(view))
        draft = rules.draft(view)
    rule = evidence.sighting.rule if evidence.sighting else None
    found = [
        Opinion(verdict.source, verdict.activity, verdict.reason, rule if verdict.source == "screen" else None)
        for verdict in opinions(evidence, session.clock.now())
    ]
    return Explanation(shown.state, shown.reason, found, draft, unknowns(run))


def unknowns(run: Run) -> list[str]:
    """What a new release of its agent may have brought."""
    name, found = run.agent.name, []
    if not run.verdict.sure:
        found.append(f"no rule for {name} knows its screen, so byre types nothing into it and judges it by its output")
    if kinds := run.record.unknown:
        found.append(
            f"{name} wrote records that byre does not know ({', '.join(kinds)}), so its conversation may lack parts, "
            "and a reply may be read from the screen"
        )
    return found
