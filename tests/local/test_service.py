"""No service manager runs here: systemd only parses the units, and stand-ins take the commands."""

import os
import plistlib
import subprocess
import sys

import pytest

import rig
from byre.local import service
from byre.model.errors import ByreError
from byre.system import own
from byre.system.detached import own_scope
from byre.system.paths import Home
from byre.system.platform import PLATFORM
from byre.system.service import Job, jobs, plist, unit
from rig.stand_ins import StandIn

NAMES = ["a b $HOME ${HOME} %h <&> 数据 ;", 'it\'s "so" \\ \r\n']


@pytest.fixture
def env(tmp_path):
    return {"HOME": str(tmp_path), "PATH": str(tmp_path / "bin"), "ANTHROPIC_API_KEY": "secret-value"}


@pytest.fixture
def systemctl(tmp_path):
    return StandIn(tmp_path / "bin/systemctl")


def install(env, restore=False, manager="systemd"):
    return service.install(Home.locate(env), env, restore=restore, manager=manager)


def units(tmp_path):
    return {path.name: path.read_text() for path in tmp_path.glob(".config/systemd/user/*")}


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is for Linux")
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("after", [None, "other"])
def test_systemd_reads_any_path_back_as_it_was(tmp_path, name, after):
    program = tmp_path / name / "python"
    program.parent.mkdir()
    program.symlink_to(sys.executable)
    (tmp_path / "byre.service").write_bytes(unit(Job("byre", "test", [str(program)], {"BYRE_HOME": name}, after)))
    verify = [rig.require("systemd-analyze"), "--user", "--man=no", "verify", tmp_path / "byre.service"]
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    checked = subprocess.run(verify, env=env, capture_output=True)
    assert checked.returncode == 0
    assert b"byre.service" not in checked.stderr
    dump = subprocess.run(verify, env=env | {"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True).stdout.decode()
    assert f"Environment: BYRE_HOME={name}\n" in dump
    assert "KillMode: process" in dump
    assert "OOMPolicy: continue" in dump


@pytest.mark.parametrize("name", NAMES)
def test_a_plist_holds_any_path_and_leaves_agents_running(name):
    daemon, restore = (plistlib.loads(plist(job)) for job in jobs(Home(f"/{name}", f"/{name}"), restore=True))
    assert daemon["EnvironmentVariables"] == {"BYRE_HOME": f"/{name}"}
    assert daemon["ProgramArguments"] == own.DAEMON
    assert (daemon["KeepAlive"], restore["KeepAlive"]) == ({"SuccessfulExit": False}, False)
    assert daemon["AbandonProcessGroup"] is restore["AbandonProcessGroup"] is True


@pytest.mark.parametrize("variables", [{}, {"BYRE_HOME": "~/b"}, {"XDG_STATE_HOME": "/elsewhere"}])
def test_the_service_finds_the_home_that_it_was_installed_for(env, variables):
    home = Home.locate(env | variables)
    [job] = jobs(home, restore=False)
    assert vars(Home.locate({"HOME": "/other", **job.env})) == vars(home)


def test_a_home_that_is_not_utf8_is_refused():
    with pytest.raises(ByreError, match="not UTF-8"):
        jobs(Home("/\udcff", "/\udcff"), restore=False)


def test_install_starts_the_daemon_and_leaves_restoring_for_the_next_login(tmp_path, env, systemctl):
    install(env, restore=True)
    assert [" ".join(call) for call in systemctl.calls[1:]] == [
        "--user daemon-reload",
        "--user enable byre.service byre-restore.service",
        "--user start byre.service",
    ]
    assert '"-m" "byre" "restore" "--no-wait" "--login"' in units(tmp_path)["byre-restore.service"]
    assert "secret-value" not in str(units(tmp_path))


def test_installing_again_without_restore_takes_it_away(tmp_path, env, systemctl):
    install(env, restore=True)
    install(env)
    assert list(units(tmp_path)) == ["byre.service"]
    assert ["--user", "disable", "--now", "byre-restore.service"] in systemctl.calls


def test_without_systemd_nothing_is_written(tmp_path, env):
    with pytest.raises(ByreError, match="systemd does not serve") as refusal:
        install(env)
    assert refusal.value.code == "missing"
    assert list(tmp_path.iterdir()) == []


def test_uninstall_removes_the_files_even_if_systemd_is_gone(tmp_path, env, systemctl):
    install(env, restore=True)
    systemctl.path.unlink()
    service.uninstall(Home.locate(env), env, manager="systemd")
    assert units(tmp_path) == {}
    assert service.uninstall(Home.locate(env), env, manager="systemd") == ["The service is not installed."]


def test_launchd_loads_only_the_daemon_and_unloads_both(tmp_path, env):
    launchctl = StandIn(tmp_path / "bin/launchctl", "sys.exit(args[0] == 'print' and args[1].endswith('/byre'))")
    folder, domain = tmp_path / "Library/LaunchAgents", f"gui/{os.getuid()}"
    install(env, restore=True, manager="launchd")
    assert sorted(os.listdir(folder)) == ["byre-restore.plist", "byre.plist"]
    service.uninstall(Home.locate(env), env, manager="launchd")
    assert [call for call in launchctl.calls if call[0] != "print"] == [
        ["bootstrap", domain, str(folder / "byre.plist")],
        ["bootout", f"{domain}/byre-restore"],
        ["bootout", f"{domain}/byre"],
    ]
    assert os.listdir(folder) == []


def test_doctor_tells_of_the_service_and_of_missing_linger(tmp_path, env, systemctl):
    assert [well for well, _ in service.checks(env, manager="systemd")] == [True]
    install(env)
    StandIn(tmp_path / "bin/loginctl", "print('Linger=no')")
    installed, (lingers, advice) = service.checks(env, manager="systemd")
    assert installed == (True, "the service is installed")
    assert not lingers
    assert "loginctl enable-linger" in advice


def log_in_manager(folder, *, lets_linger):
    behaviour = f"""
import os
if "enable-linger" in args:
    open(sys.argv[0] + ".lingers", "w").close() if {lets_linger} else sys.exit("Access denied")
print("Linger=" + ("yes" if os.path.exists(sys.argv[0] + ".lingers") else "no"))
"""
    return StandIn(folder / "loginctl", behaviour)


def test_installing_the_service_makes_agents_outlive_the_last_log_out(tmp_path, env, systemctl):
    loginctl = log_in_manager(tmp_path / "bin", lets_linger=True)
    assert "lingering on" in install(env)[0]
    assert "lingering" not in install(env)[0]
    assert loginctl.calls.count(["--no-ask-password", "enable-linger", str(os.getuid())]) == 1
    assert all(well for well, _ in service.checks(env, manager="systemd"))


def test_a_service_that_would_lose_its_agents_at_log_out_is_not_installed(tmp_path, env, systemctl):
    log_in_manager(tmp_path / "bin", lets_linger=False)
    with pytest.raises(ByreError, match="sudo loginctl enable-linger"):
        install(env)
    assert units(tmp_path) == {}


@pytest.mark.parametrize("lets_linger", [True, False])
def test_a_service_that_is_already_installed_serves_only_once_it_lingers(byre, world, lets_linger):
    loginctl = log_in_manager(world.bin, lets_linger=lets_linger)
    group = f"/user.slice/user-{os.getuid()}.slice/user@{os.getuid()}.service/app.slice/byre.service"
    byre.patch_daemon(f"from byre.system.platform import PLATFORM; PLATFORM.control_group = lambda: {group!r}")
    started = subprocess.run([*own.DAEMON, "--detach"], env=byre.env, capture_output=True, text=True)
    assert any("enable-linger" in call for call in loginctl.calls)
    assert (byre.daemon_pid() is not None, "sudo loginctl" not in started.stdout) == (lets_linger, lets_linger)


@pytest.mark.parametrize("lingers", [True, False])
def test_a_keeper_leaves_the_log_ins_scope_only_for_one_that_outlives_it(tmp_path, monkeypatch, lingers):
    StandIn(tmp_path / "bin/systemd-run")
    StandIn(tmp_path / "bin/loginctl", f"print('Linger={'yes' if lingers else 'no'}')")
    (tmp_path / "systemd").mkdir()
    (tmp_path / "systemd/private").touch()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setattr(PLATFORM, "control_group", lambda: "/user.slice/user-1000.slice/session-3.scope")
    assert bool(own_scope(["keeper"])) == lingers
