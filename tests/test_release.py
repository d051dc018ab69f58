"""What is shipped: the wheel and a git URL, each installed outside the checkout, and the workflows."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from byre import __version__
from byre.system import processes
from rig import conda
from rig.web import Web

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def wheel(folder, env):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    return folder / f"byre-{__version__}-py3-none-any.whl"


def git_url(folder, env):
    """The page is never committed, so this has to bundle it."""
    for name in ("src", "web"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("node_modules", "__pycache__"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    committed = subprocess.check_output(
        "git init -q && git add . && git commit -qm all && git ls-files", shell=True, cwd=folder, env=env
    )
    assert b"web/build.mjs" in committed and b"static/" not in committed
    return f"git+{folder.as_uri()}"


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("make", "alone"),
    [(wheel, False), *(pytest.param(each, True, marks=pytest.mark.long) for each in (wheel, git_url))],
)
def test_an_installed_byre_does_the_main_job(byre, world, project, make, alone):
    """Unless it is `alone`, it borrows its dependencies from the tests, which saves a minute."""
    source, venv = world.home / "source", world.home / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = [
        *PIP,
        "--python",
        venv / "bin/python",
        "install",
        "--no-compile",
        "--constraint",
        ROOT / "constraints.txt",
    ]
    subprocess.run([*install, *["--no-deps"] * (not alone), make(source, world.env)], check=True)
    if not alone:
        (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)
    byre.command_line = [str(venv / "bin/byre")]
    byre.env["PATH"] = f"{venv}/bin:{byre.env['PATH']}"

    assert byre.run("--version").stdout == f"byre {__version__}\n"
    byre.new("claude", "-w", "-n", "cart")
    assert processes.argv(byre.daemon_pid())[0].startswith(str(venv))
    byre.run("send", "cart", "CODEWORD-plum @@run:touch made", "--wait", status=3)
    byre.run("approve", "cart")
    byre.run("wait", "cart", "--until", "idle")
    byre.reboot()
    byre.run("restore")
    assert "CODEWORD-plum" in byre.run("send", "cart", "go @@recall", "--wait").stdout
    byre.run("merge", "cart", "--commit", "--close")
    assert (world.project / "made").exists()
    web = Web(byre)
    for name in ("app.js", "app.css"):
        reply = web.fetch("GET", f"/{name}", headers={"Accept-Encoding": "gzip"})
        assert (reply.status, reply.headers["Content-Encoding"]) == (200, "gzip")
    subprocess.run([venv / "bin/python", "-c", "import byre.client, byre.dashboard.app, byre.mcp.server"], check=True)


def test_the_workflows_pass_actionlint():
    done = subprocess.run([conda.program("actionlint"), *ROOT.glob(".github/workflows/*.yml")], capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


def test_the_changelog_begins_with_this_version():
    assert f"# Changelog\n\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
