"""Sessions that only wait, for tests that do their work by hand."""


def start(byre, name, **options):
    """In a worktree, unless told otherwise."""
    params = {"args": ["sleep", "600"], "cwd": str(byre.world.project), "worktree": True, "origin": {"env": byre.env}}
    return byre.call("sessions.new", name=name, **params | options)


def close(byre, name):
    return "\n".join(byre.call("sessions.close", session=name)["notes"])


def diff(byre, name, **options):
    return byre.call("sessions.diff", session=name, **options)


def merge(byre, name, **options):
    return byre.call("sessions.merge", session=name, **{"origin": {"env": byre.env}} | options)


def agent(byre, name="it", *options, **more):
    """A real one that runs whatever it is told, without asking."""
    return byre.show(byre.new("pi", "--headless", "-n", name, *options, **more))


def turn(byre, name, script):
    done = byre.ask(name, f"@@run:{script}")
    assert done.outcome == "done", done
    return done
