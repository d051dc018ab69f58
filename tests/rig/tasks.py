"""Tasks, straight through the daemon."""

from rig.byre import PATIENCE, eventually


class Tasks:
    def __init__(self, byre):
        self.byre = byre

    def call(self, verb, **params):
        return self.byre.call(f"tasks.{verb}", **{"origin": {"env": self.byre.env}} | params)

    def add(self, name, script=None, **options):
        """Pi runs the script, unless told otherwise."""
        usual = {"agents": ["pi"], "cwd": str(self.byre.world.project), "prompt": f"go @@run:{script}"}
        return self.call("add", name=name, **usual | options)

    def show(self, name):
        return self.byre.call("tasks.show", task=name)

    def states(self):
        return {task["name"]: task["state"] for task in self.byre.call("tasks.list")}

    def wait(self, *names):
        try:
            return self.call("wait", tasks=names, timeout=PATIENCE)
        except Exception as error:
            raise AssertionError(f"{error}\n{self.byre.summary()}") from None

    def until(self, name, state, reason=""):
        def matching():
            return (task := self.show(name))["state"] == state and reason in task["reason"] and task

        return eventually(matching, lambda: f"{state} {reason}: {self.show(name)}\n{self.byre.summary()}")

    def notices(self):
        return [event.data["name"] for event in self.byre.events() if event.type == "notice"]
