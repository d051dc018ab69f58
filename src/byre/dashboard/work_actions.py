"""What the keys do to a session's work: show it, undo it, run it, check it and ship it."""

import asyncio
from functools import partial
from typing import Any

from rich.text import Text

from byre.client import channel
from byre.client.async_channel import ask
from byre.dashboard.acting import Acting
from byre.dashboard.board import Session, is_running, root_of
from byre.dashboard.dialogs.dialog import Reading, Work
from byre.dashboard.dialogs.turns import Turns
from byre.dashboard.facts import sentence
from byre.dashboard.lines import prose, wrapped
from byre.local import wording
from byre.model.errors import ByreError


class WorkActions(Acting):
    @property
    def _owner(self) -> Session:
        """The selected session, or the one that it is a service or a shell of."""
        session = self._reachable
        return self.board.sessions.get(session["owner"] or "", session)

    async def diff(self) -> None:
        session = self._session

        async def show() -> None:
            if not (await self._diff(session))["files"]:
                self.notice.tell(f"{session['name']} has changed nothing.")
            elif len(self.app.screen_stack) == 1:
                self.lend("diff", session["id"], paged=True)

        self._do(show, f"Comparing the work of {session['name']}…")

    async def _diff(self, session: Session) -> Any:
        return await ask("sessions.diff", session=session["id"], format="none", origin=channel.origin())

    async def turns(self) -> None:
        session = self._owner

        def show(number: int) -> None:
            self.lend("diff", session["id"], "--turn", str(number), paged=True)

        await self.app.push_screen(Turns(session, self.palette, show))

    async def shell(self) -> None:
        session = self._reachable

        async def open_shell() -> None:
            shell = await ask("sessions.shell", session=session["id"], origin=self._origin())
            if len(self.app.screen_stack) == 1:
                self.lend("attach", shell["id"])

        self._do(open_shell, "Opening a shell…")

    async def _offer_trust(self, folder: str | None, host: str | None, otherwise: str = "", needs: str = "") -> None:
        """Returns once the user has said whether the repository's commands may run, if that is still open."""
        where = {"path": folder or "~", "host": host, "origin": channel.origin()}
        setup = await ask("workspaces.setup", **where)
        if setup["trusted"] or (needs and needs not in setup["commands"]):
            return
        lines = [prose(f"{key}: {command}") for key, command in setup["commands"].items()]
        lines += [Text(otherwise, "dim")] * bool(otherwise)
        trust = partial(self._call, "Trusted.", "workspaces.trust", **where, commands=list(setup["commands"].values()))
        heading = f"Let {wording.place(setup['repository'])} run these commands?"
        sheet = Reading(heading, partial(wrapped, lines), {"y": ("trust them", trust)})
        answered = asyncio.Event()
        await self.app.push_screen(sheet, lambda _: answered.set())
        await answered.wait()

    async def serve(self) -> None:
        selected, session = self._reachable, self._owner
        services = [each for each in self.board.sessions.values() if each["service"] and each["owner"] == session["id"]]
        stop = is_running(selected) if selected["service"] else any(map(is_running, services))

        async def serve() -> None:
            if not stop:
                await self._offer_trust(root_of(session), session["host"])
            params = {"session": session["id"], "name": selected["service"], "stop": stop, "origin": self._origin()}
            names = ", ".join(service["name"] for service in await ask("sessions.serve", **params))
            self.notice.tell(f"{'Stopped' if stop else 'Started'} {names}.")

        self._do(serve, "Stopping…" if stop else "Starting…")

    async def check(self) -> None:
        session = self._owner

        async def check() -> None:
            await self._offer_trust(root_of(session), session["host"])
            result = await ask("sessions.check", session=session["id"], origin=channel.origin())
            if result["state"] == "passed":
                self.notice.tell(f"The check of {session['name']} passed.")
            else:
                last = result["output"].rpartition("\n")[2]
                failure = f"the check of {session['name']} failed; F shows why, and offers to send that"
                self.notice.warn(failure + f"\n  {last}" * bool(last))

        self._do(check, f"Checking {session['name']}…")

    async def send_back(self) -> None:
        session = self._owner
        if session["check"] == "failed" and (check := await ask("sessions.checked", session=session["id"])):
            what, lines = (
                "check",
                [prose(f"$ {check['command']}", "bold"), prose("\n".join(check["output"].split("\n")[-200:]))],
            )
        elif wording.has_feedback(pull := session["pull_request"]):
            what, lines = "pull_request", [wording.pull_request(pull), prose(pull["url"])]
        else:
            raise ByreError("invalid", f"nothing has failed for {session['name']}; C runs the check")
        params = {"session": session["id"], "what": what, "key": channel.new_key(), "origin": self._origin()}
        send = partial(self._call, f"Sent to {session['name']}.", "sessions.send_back", **params)
        await self._confirm(f"Send this to {session['name']}?", lines, {"y": ("send it", send)})

    async def merge(self) -> None:
        session = self._owner

        async def offer() -> None:
            diff = await self._work_of(session)

            async def merge(**options: bool) -> None:
                params = {"session": session["id"], "commit": diff["uncommitted"] > 0, "reviewed": diff["range"]}
                if options.get("check", True):
                    await self._offer_trust(root_of(session), session["host"], needs="check")
                merged = await ask("sessions.merge", **params, **options, origin=channel.origin())
                done = f"Merged {session['name']} into" if merged["commit"] else "There was nothing to merge into"
                self.notice.tell(" ".join([f"{done} {merged['into']}.", *map(sentence, merged["notes"])]), lasting=True)

            choices: dict[str, tuple[str, Work]] = {
                "y": ("merge", merge),
                "s": ("squash", partial(merge, squash=True)),
                "X": ("merge and close", partial(merge, close=True)),
                "U": ("merge unchecked", partial(merge, check=False)),  # Not N, which people press for no.
            }
            await self._confirm(f"Merge {session['name']} into {diff['base']}?", summary_of(diff), choices)

        self._do(offer)

    async def publish(self) -> None:
        session = self._owner

        async def offer() -> None:
            diff = await self._work_of(session)

            async def publish() -> None:
                params = {"session": session["id"], "commit": diff["uncommitted"] > 0, "reviewed": diff["range"]}
                done = await ask("sessions.publish", **params, origin=channel.origin())
                verb = "Opened" if done["created"] else "Updated" if done["pushed"] else "Nothing is new for"
                self.notice.tell(f"{verb} {done['pull_request']['url']}", lasting=True)

            heading = f"Push {diff['branch']} for a pull request into {diff['base']}?"
            await self._confirm(heading, summary_of(diff), {"y": ("push it", publish)})

        self._do(offer)

    async def _work_of(self, session: Session) -> Any:
        if not (diff := await self._diff(session))["mergeable"]:
            raise ByreError("invalid", f"{session['name']} works in the main checkout, so it has no branch of its own")
        if not diff["files"]:
            raise ByreError("conflict", f"{session['name']} has nothing that {diff['base']} lacks")
        return diff


def summary_of(diff: dict[str, Any]) -> list[Text]:
    first = f"The uncommitted work in {wording.counted(diff['uncommitted'], 'file')} is committed first."
    files = [
        Text.assemble(prose(file["path"]), " ", wording.changes(file | {"files": file["added"] + file["removed"]}))
        for file in diff["files"][:200]
    ]
    more = [Text(f"and {len(diff['files']) - 200} more", "dim")] * (len(diff["files"]) > 200)
    return [*[Text(first)] * bool(diff["uncommitted"]), *files, *more]
