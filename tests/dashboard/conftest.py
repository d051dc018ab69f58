import pytest

from rig.byre import eventually


class Dashboard:
    """Bare `byre` in a pane of a real tmux."""

    def __init__(self, pane):
        self.pane = pane
        self.keys, self.sees, self.screen = pane.keys, pane.sees, pane.screen

    def type(self, text):
        """All at once, as on a slow link."""
        self.pane.raw(text.encode())

    def lacks(self, text):
        eventually(lambda: text not in self.screen(), lambda: f"no {text!r} in\n{self.screen()}")

    def row(self, name, *texts):
        """Waits for a line that says all of these."""

        def found():
            return any(all(text in line for text in (name, *texts)) for line in self.screen().splitlines())

        eventually(found, lambda: f"{name!r} with {texts} in\n{self.screen()}")

    def click(self, text, times=1, button=0):
        y, line = next((y, line) for y, line in enumerate(self.sees(text).splitlines(), 1) if text in line)
        at = f"\x1b[<{button};{line.index(text) + 1};{y}"
        self.type((f"{at}M" + f"{at}m" * (button == 0)) * times)

    def cancel(self):
        self.keys("Escape")
        self.lacks("╭─ ")


@pytest.fixture
def dashboard(tmux):
    def open_it(cols=80, rows=24):
        dashboard = Dashboard(tmux.open("byre", cols=cols, rows=rows))
        dashboard.sees("q quit")
        dashboard.lacks("connecting")
        return dashboard

    return open_it
