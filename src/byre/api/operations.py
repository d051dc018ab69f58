"""Every operation, declared once. The socket's methods, the MCP tools and the reference all come from here."""

from byre.api import hosts, moves, notify, preview, sandbox, shipping, tasks, trust, undo, uninstall, workspaces
from byre.api import parameters as p
from byre.api import results as r
from byre.api.operation import Operation
from byre.model.events import Event
from byre.model.history import Match
from byre.model.job import Job
from byre.model.request import Request
from byre.model.session import Session
from byre.model.turn import Turn

_TABLE = [
    Operation("sessions.new", p.New, r.Noted, "Start an agent, or any command.", tool="start_session"),
    Operation("sessions.list", p.List, list[Session], "List sessions, in order.", reads=True, tool="list_sessions"),
    Operation("sessions.show", p.OneSession, r.Details, "One session in full.", reads=True),
    Operation("sessions.explain", p.OneSession, r.Explanation, "Why a session is in its state.", reads=True),
    Operation(
        "sessions.read", p.Read, r.Text, "A session's screen, or its last lines.", reads=True, tool="read_screen"
    ),
    Operation("sessions.last", p.OneSession, r.Text, "A session's last reply.", tool="read_last_reply"),
    Operation(
        "sessions.transcript",
        p.Transcript,
        list[r.Passage],
        "A session's conversation.",
        reads=True,
        tool="read_conversation",
    ),
    Operation(
        "sessions.conversation",
        p.ReadConversation,
        r.ConversationPage,
        "A page of a session's conversation, or what is new in it.",
        reads=True,
    ),
    Operation(
        "sessions.wait",
        p.Wait,
        list[Session],
        "Wait until sessions rest or reach a state.",
        waits=True,
        tool="wait_for_sessions",
    ),
    Operation("sessions.keys", p.Keys, Session, "Press keys, by tmux's names."),
    Operation("sessions.stamp", p.OneSession, float, "A stamp with which keys or an interrupt expire.", reads=True),
    Operation(
        "sessions.attach",
        p.Attach,
        r.Departure,
        "Show a session on the terminal whose descriptor comes with the call.",
        local=True,
        public=False,
    ),
    Operation("sessions.rename", p.Rename, Session, "Rename a session. An empty name restores the default."),
    Operation("sessions.colour", p.Paint, Session, "Give a session one of five colours, or none."),
    Operation("sessions.move", p.Move, Session, "Move a session to another place among those of its workspace."),
    Operation(
        "sessions.seen", p.OneSession, Session, "Say that the user has looked at a session, which clears unread."
    ),
    Operation(
        "sessions.restart", p.Restart, Session, "Stop a session's agent and start it again in the same conversation."
    ),
    Operation(
        "sessions.switch", p.Switch, r.Noted, "Move a session to another mode, account, agent or machine.", waits=True
    ),
    Operation(
        "sessions.sleep", p.OneSession, Session, "Stop an idle agent to free its memory. It wakes when addressed."
    ),
    Operation("sessions.resume", p.Resume, Session, "Bring back one session or conversation, however it stopped."),
    Operation("sessions.fork", p.Fork, r.Noted, "Start a new session from a copy of a conversation."),
    Operation("sessions.restore", p.Restore, list[r.Restoration], "Bring back every session that was lost."),
    Operation("sessions.forget", p.Forget, list[Session], "Drop sessions that do not run. Their conversations stay."),
    Operation(
        "history.search", p.Search, list[Match], "Search past conversations, newest first.", reads=True, waits=True
    ),
    Operation("history.read", p.ReadPast, r.ConversationPage, "A page of any past conversation.", reads=True),
    Operation(
        "sessions.close", workspaces.Close, r.Noted, "End a session and all that it started.", tool="close_session"
    ),
    Operation(
        "sessions.adopt", p.Adopt, Session, "Bring an observed session inside byre, once it is idle.", waits=True
    ),
    Operation("sessions.focus", p.Focus, Session, "Bring an observed session's pane to the front."),
    Operation("jobs.list", p.Jobs, list[Job], "The background work of one session, or of all."),
    Operation("jobs.stop", p.StopJob, Job, "Stop one job, with all that runs under it."),
    Operation("jobs.lease", p.Lease, Job, "Declare a process as a session's background work."),
    Operation("sessions.interrupt", p.Interrupt, Turn | None, "Stop the running turn.", tool="interrupt"),
    Operation(
        "turns.send", p.Send, Turn, "Queue a message, and wait for its reply if asked to.", waits=True, tool="send"
    ),
    Operation(
        "turns.wait",
        p.WaitTurn,
        Turn,
        "Wait until a turn ends or is blocked, or the time is up.",
        waits=True,
        tool="wait_for_turn",
    ),
    Operation("turns.cancel", p.OneTurn, Turn, "Drop a turn that is still queued."),
    Operation("turns.message", p.OneTurn, r.Text, "The whole of a queued message.", reads=True, public=False),
    Operation(
        "turns.confirm",
        p.SentKey,
        Turn,
        "The turn that was sent with a key. One that has not arrived counts as cancelled, and can no longer arrive.",
        public=False,
    ),
    Operation("requests.list", p.Nothing, list[Request], "Every open approval and question, oldest first.", reads=True),
    Operation("requests.approve", p.Approve, Request, "Approve a request."),
    Operation("requests.deny", p.Deny, Request, "Deny a request, with a reason for the agent."),
    Operation("requests.answer", p.Answer, Request, "Answer a question."),
    Operation(
        "agents.list", p.Nothing, list[r.AgentInfo], "The agents that can be started.", reads=True, tool="list_agents"
    ),
    Operation("events.follow", p.Follow, Event, "Follow the event stream.", reads=True, waits=True, streams=True),
    *preview.TABLE,
    *workspaces.TABLE,
    *undo.TABLE,
    *shipping.TABLE,
    *tasks.TABLE,
    *moves.TABLE,
    *trust.TABLE,
    *uninstall.TABLE,
    *sandbox.TABLE,
    *hosts.TABLE,
    *notify.TABLE,
    Operation("web.on", p.Web, r.Web, "Serve the page and the HTTP API, until turned off.", local=True),
    Operation("web.off", p.Nothing, r.Web, "Stop serving the page and the HTTP API.", local=True),
    Operation("devices.pair", p.Pair, r.Pairing, "Make a one-time code that pairs a browser.", local=True),
    Operation("pairing.spend", p.Redeem, None, "Use up the code that a paired browser was opened with.", public=False),
    Operation("pairing.show", p.Nothing, r.Device, "The device that is calling.", reads=True, public=False),
    Operation("devices.list", p.Nothing, list[r.Device], "The paired devices.", reads=True, local=True),
    Operation("devices.revoke", p.OneDevice, r.Device, "Void a device's token and cut its connections.", local=True),
    Operation("daemon.status", p.Nothing, r.DaemonStatus, "The daemon's own state.", reads=True),
    Operation("daemon.stop", p.Nothing, r.DaemonStatus, "Stop the daemon. Agents go on running.", reads=True),
]

OPERATIONS = {operation.name: operation for operation in _TABLE}
