"""The processes of a run."""

from byre.agents import work
from byre.agents.catalog import Catalog
from byre.model.process import Process
from byre.model.records import RunRecord
from byre.system import processes
from byre.system.own import is_own


def tree_of(run: RunRecord) -> work.Roots:
    return work.Roots(run.process, run.reaper or run.keeper, run.plain, run.jobs, run.residents or ())


def members(run: RunRecord, catalog: Catalog) -> list[Process]:
    """The program and all that it started, except what is not this run's to stop."""

    def spare(argv: list[str]) -> bool:
        return is_own(argv) or catalog.is_shared_server(argv)

    # The program counts even if it looks like one that is spared.
    own = [run.process] if run.process and processes.is_alive(run.process) else []
    roots = [run.keeper, *own] if run.keeper else own
    return list(dict.fromkeys(own + [found for root in roots for found in processes.descendants(root, spare)]))


def unwrapped(run: RunRecord, catalog: Catalog) -> list[Process]:
    """What is left of the agent itself, once the process that wrapped it has gone."""
    if run.plain or run.process is None:
        return []
    near = (found for found in members(run, catalog) if processes.leader(found.pid) == run.process.pid)
    return [found for found in near if catalog.recognise(processes.argv(found.pid))]
