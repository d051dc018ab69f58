import shlex

import pytest

from rig import require
from rig.browser import DESK, PHONE, chromium, paired
from rig.web import Web


@pytest.fixture
def web(byre):
    # What the page starts gets the log-in environment, which has to lead to this world's agents and no others.
    byre.world.write(
        ".bash_profile", "".join(f"export {name}={shlex.quote(value)}\n" for name, value in byre.env.items())
    )
    return Web(byre)


# Not for the session: while Playwright runs, its thread can start no other event loop.
@pytest.fixture(scope="module")
def browser():
    with chromium(require("chromium")) as browser:
        yield browser


@pytest.fixture
def open_page(browser, web):
    """Pairs a new browser. The test fails if any of its pages throws, or breaks the content security policy."""
    contexts, faults = [], []

    def open_page(*, phone=False, script="", by=web, **options):
        context = browser.new_context(**(PHONE if phone else DESK), reduced_motion="reduce", **options)
        contexts.append(context)
        context.add_init_script(script or ";")
        context.on("weberror", lambda error: faults.append(error.error.stack or error.error.message))
        context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        return paired(context, by)

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
