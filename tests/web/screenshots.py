"""Photographs the page and the dashboard: `PYTHONPATH=tests python tests/web/screenshots.py FOLDER`."""

import io
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import expect
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from rig.browser import DESK, PHONE, button, chromium, paired, row, seated
from rig.byre import Byre
from rig.stagehand import Stagehand
from rig.tmux import Tmux
from rig.web import Web
from rig.world import World

REPLY = """The flake comes from `refresh_token()`: two requests that find the token expired both refresh it, and the \
second refresh voids the first.

### The fix

1. Take a **lock** around the refresh.
2. Check the expiry again once the lock is held.

```python
async with self._refreshing:
    if self.token.expired:
        self.token = await self._refresh()
```

| Runs | Before | After |
| --- | --- | --- |
| 500 | 31 failed | 0 failed |
"""
# The scripted model is steered by directives, which a picture should not show.
SCRIPT = {
    "Why is the log-in test flaky?": "@@say:" + REPLY.replace("\n", "\\n"),
    "Drop the old sessions table": "@@run:psql shop -c 'DROP TABLE legacy_sessions' && rm migrations/0007_sessions.sql",
    "Port the cart to the new API": "@@hold:cart",
    "Write the release notes": "@@say:The notes for 2.4 are in `CHANGELOG.md`: three features and nine fixes.",
    "Pick a colour for the banner": "@@ask",
    "List the source files": "@@run:ls -a",
}


def stage(byre: Byre) -> None:
    world = byre.world
    shop, site = world.home / "code/shop", world.home / "code/website"
    claude = json.loads((world.home / ".claude.json").read_text())
    for folder, branch in ((shop, "checkout-v2"), (site, "main")):
        subprocess.run(["git", "init", "-qb", branch, folder], env=world.env, check=True)
        claude["projects"][str(folder)] = {"hasTrustDialogAccepted": True}
        with (world.home / ".codex/config.toml").open("a") as codex:
            codex.write(f'[projects."{folder}"]\ntrust_level = "trusted"\n')
    world.write(".claude.json", claude)
    world.write(".bashrc", r"PS1='\W $ '")
    cast = [
        ("claude", "flaky log-in test", shop, "blue", [], ["List the source files", "Why is the log-in test flaky?"]),
        ("claude", "migration", shop, None, [], ["Drop the old sessions table"]),
        ("codex", "cart", shop, "purple", [], ["Port the cart to the new API"]),
        ("shell", "shell", shop, None, [], ["git status --short --branch"]),
        ("pi", "release notes", site, "green", [], ["Write the release notes"]),
        ("claude", "banner", site, None, ["--headless"], ["Pick a colour for the banner"]),
    ]
    for agent, name, folder, colour, options, prompts in cast:
        byre.new(agent, "-n", name, "-C", folder, *options, ready=False)
        byre.call("sessions.colour", session=name, colour=colour)
        for prompt in prompts:
            byre.call("turns.send", session=name, text=prompt)
    states = {"migration": "blocked", "banner": "blocked", "cart": "working"}
    for _, name, *_ in cast:
        byre.until(name, state=states.get(name, "idle"), queued=0)


def photograph(browser, web: Web, folder: Path) -> None:
    for scheme in ("dark", "light"):
        for size, options in (("desk", DESK | {"device_scale_factor": 1.5}), ("phone", PHONE)):
            with browser.new_context(**options, color_scheme=scheme) as context:
                page = paired(context, web)

                def shoot(name, ready, page=page, prefix=f"{size}-{scheme}"):
                    expect(page.locator("#app")).to_contain_text(ready)
                    page.wait_for_timeout(600)  # For agents to finish drawing.
                    page.screenshot(path=folder / f"{prefix}-{name}.png")
                    if prefix.startswith("phone") and name != "conversation":
                        page.evaluate("location.hash = '#/'")

                if size == "phone":
                    shoot("list", "migration")
                row(page, "flaky log-in test").click()
                if size == "desk":
                    seated(page, "driver")
                    shoot("terminal", "The fix")
                button(page, "Conversation").click()
                shoot("conversation", "The fix")
                if size == "phone":
                    button(page, "Terminal").click()
                    shoot("terminal", "The fix")
                    row(page, "migration").click()
                    shoot("request", "Approve")
                for place, ready in (("Inbox", "Approve"), ("Overview", "500"), ("History", "Open")):
                    page.get_by_role("navigation").get_by_text(place).click()
                    shoot(place.lower(), ready)
                button(page, "New").click()
                shoot("new", "First message")


def photograph_dashboard(browser, byre: Byre, folder: Path) -> None:
    """As tmux shows it."""
    with Tmux(byre.world) as tmux:
        pane = tmux.open("byre", cols=140, rows=32)
        pane.sees("migration"), pane.keys("Tab"), pane.sees("1-2 choose")
        console = Console(record=True, width=140, file=io.StringIO())
        time.sleep(1)  # For the preview.
        console.print(Text.from_ansi(pane("capture-pane", "-p", "-e", "-N").rstrip("\n")), soft_wrap=True)
    style = "margin:0;padding:16px;width:max-content;background:#0c0c0c;color:#d8dbe2;font:14px/16px 'DejaVu Sans Mono'"
    html = console.export_html(theme=MONOKAI, inline_styles=True, code_format=f'<pre style="{style}">{{code}}</pre>')
    with browser.new_context(device_scale_factor=1.5, viewport={"width": 1400, "height": 800}) as context:
        (page := context.new_page()).set_content(html)
        page.locator("pre").screenshot(path=folder / "dashboard.png")


if __name__ == "__main__":
    with (
        Stagehand(SCRIPT) as model,
        World(model) as world,
        Byre(world) as byre,
        chromium(shutil.which("chromium")) as browser,
    ):
        stage(byre)
        photograph_dashboard(browser, byre, Path(sys.argv[1]))
        photograph(browser, Web(byre), Path(sys.argv[1]))
