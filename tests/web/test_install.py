"""The page is never committed, so every way of installing has to bundle it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rig.web import Web

ROOT = Path(__file__).parents[2]


@pytest.mark.long
def test_a_wheel_built_from_a_git_url_serves_the_page_from_where_it_is_installed(byre, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    for name in ("src", "web"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("node_modules", "__pycache__"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    subprocess.run("git init -q && git add . && git commit -qm all", shell=True, cwd=source, env=byre.env, check=True)
    committed = subprocess.run(["git", "ls-files"], cwd=source, env=byre.env, capture_output=True, text=True).stdout
    assert "web/build.mjs" in committed and "static/" not in committed

    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", site]
    subprocess.run([*pip, f"git+{source.as_uri()}"], check=True)
    shutil.rmtree(source)
    with (site / "byre/daemon/web/static/index.html").open("a") as page:
        page.write("<!-- installed -->")
    byre.env["PYTHONPATH"] = str(site)
    web = Web(byre)
    assert web.fetch("GET", "/").body.endswith(b"<!-- installed -->")
    for name in ("app.js", "app.css"):
        reply = web.fetch("GET", f"/{name}", headers={"Accept-Encoding": "gzip"})
        assert (reply.status, reply.headers["Content-Encoding"]) == (200, "gzip")
