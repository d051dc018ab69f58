"""The operations on tasks. `task` is a name, an id, or the start of an id."""

from typing import Annotated

from msgspec import Meta, Struct, field

from byre.api.operation import Operation
from byre.api.origin import Origin
from byre.api.parameters import Key, Nothing, Seconds
from byre.model.task import Task, TaskDetails

ANY_HOST = "any"
MOST_TASKS = 10_000  # That have not finished.


class TaskOptions(Nothing, frozen=True, kw_only=True):
    name: str | None = None
    # Each makes an attempt. Empty: the first that is installed.
    agents: Annotated[list[str], Meta(max_length=12)] = field(default_factory=list)
    args: dict[str, list[str]] = field(default_factory=dict)  # By agent.
    cwd: str | None = None  # With `host`, a folder there.
    like: str | None = None  # With `host` and no `cwd`, a folder here, whose repository is looked for there.
    base: str | None = None
    check: str | None = None  # In place of the repository's.
    after: str | None = None  # Start from this task's result.
    at: str | None = None  # Such as "02:00", "2027-01-31 09:00", "tomorrow 9am" or "in 2h".
    every: str | None = None  # Such as "6h", "daily" or cron's "0 2 * * 1-5".
    sandbox: bool | None = None  # None: wherever one can be made.
    timeout: Annotated[float, Meta(gt=0, le=1e9)] | None = None  # Seconds of work for each attempt.
    max_cost: Annotated[float, Meta(gt=0, le=1e9)] | None = None  # US dollars for each attempt.
    host: str | None = None  # Another machine, or "any".
    key: Key | None = None
    origin: Origin | None = None


class AddTask(TaskOptions, frozen=True, kw_only=True):
    prompt: str


class AddTasks(TaskOptions, frozen=True, kw_only=True):
    prompts: Annotated[list[str], Meta(min_length=1, max_length=MOST_TASKS)]


class ListTasks(Nothing, frozen=True, kw_only=True):
    all: bool = False  # Also those that were merged or cancelled over a day ago.
    origin: Origin | None = None  # Its variables serve tasks whose own were lost with a daemon.


class OneTask(Nothing, frozen=True, kw_only=True):
    task: str
    origin: Origin | None = None


class WaitTasks(Nothing, frozen=True, kw_only=True):
    tasks: list[str] = field(default_factory=list)  # Empty: all of this machine's that can start now.
    timeout: Seconds | None = None
    origin: Origin | None = None


class Pick(OneTask, frozen=True, kw_only=True):
    session: str | None = None  # An attempt, by its session or its agent. None: the only one that is ready.
    pull_request: bool = False  # Open one, in place of merging.
    reviewed: str | None = None  # The `range` of a diff. If the work has changed since, nothing is picked.


class AskRoom(Nothing, frozen=True, kw_only=True):
    first_commit: Annotated[str, Meta(pattern="^[0-9a-f]{40,64}$")]
    agents: list[str] = field(default_factory=list)


class Room(Struct, frozen=True):
    path: str  # Its checkout of the repository.
    free: int  # Places, less the attempts that wait for one.


TABLE = [
    Operation("tasks.add", AddTask, TaskDetails, "Queue a prompt, to be done unattended.", tool="add_task"),
    Operation("tasks.add_list", AddTasks, list[Task], "Queue several prompts with the same options."),
    Operation("tasks.list", ListTasks, list[Task], "List tasks, oldest first.", reads=True, tool="list_tasks"),
    Operation("tasks.show", OneTask, TaskDetails, "One task in full.", reads=True, tool="show_task"),
    Operation(
        "tasks.wait", WaitTasks, list[Task], "Wait until tasks have finished.", waits=True, tool="wait_for_tasks"
    ),
    Operation("tasks.cancel", OneTask, TaskDetails, "Stop a task or a schedule. Its work is kept.", tool="cancel_task"),
    Operation("tasks.retry", OneTask, TaskDetails, "Queue a failed or cancelled task again, in new worktrees."),
    Operation("tasks.pick", Pick, TaskDetails, "Merge one attempt, or open its pull request, and discard the others."),
    Operation(
        "tasks.room", AskRoom, Room, "Whether this machine can take a repository's tasks.", reads=True, public=False
    ),
]
