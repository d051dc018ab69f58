"""WezTerm, iTerm2 and WSL, against stand-ins of their documented commands."""

import shlex
import subprocess

import pytest

from byre.model.errors import ByreError
from byre.panes import programs
from byre.system import wsl
from rig.stand_ins import StandIn

WEZTERM = """
if args[2] == "list":
    print('[{"window_id": 0, "tab_id": 0, "pane_id": 0}]')
elif args[2] == "spawn":
    print(7, end="\\r\\n")
"""
INTEROP = "proc/sys/fs/binfmt_misc/WSLInterop"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def run(words, cwd="/"):
    subprocess.run(words, cwd=cwd, env={"PATH": "/usr/bin:/bin"}, stdin=subprocess.DEVNULL, check=True)


@pytest.fixture
def env(home):
    return {"HOME": str(home), "PATH": str(home / "bin")}


@pytest.fixture
def in_wsl(home, env):
    write(home / INTEROP, "enabled\ninterpreter /init\n")
    return env | {"WSL_DISTRO_NAME": "Debian", "USER": "ada"}


def test_wezterm_spawns_a_tab_and_names_it(home, env, witness, awkward):
    wezterm = StandIn(home / "bin/wezterm", WEZTERM)
    (home / awkward).mkdir()
    program = programs.find("wezterm", env, root=home)
    program.open_tab("a\x1b]0;b\n", str(home / awkward), [*witness.argv, awkward], {"BYRE_HOME": awkward})
    probe, spawn, title = wezterm.calls
    assert probe == ["cli", "--no-auto-start", "list", "--format", "json"]
    assert spawn[2:6] == ["spawn", "--cwd", str(home / awkward), "--"]
    assert title[2:] == ["set-tab-title", "--pane-id", "7", "--", "a ]0;b "]
    run(spawn[6:], spawn[4])
    assert witness.report() == [str(home / awkward), awkward, [awkward]]


def test_a_program_whose_path_holds_an_equals_sign_is_run(home, env):
    wezterm, target = StandIn(home / "bin/wezterm", WEZTERM), StandIn(home / "a=b/byre")
    programs.find("wezterm", env, root=home).open_tab("one", str(home), [str(target.path), "attach"], {})
    run(wezterm.calls[1][6:])
    assert target.calls == [["attach"]]


def test_from_wsl_a_tab_comes_back_to_the_same_distribution_and_user(home, in_wsl, witness, awkward):
    wezterm = StandIn(home / "bin/wezterm.exe", WEZTERM)
    program = programs.find("wezterm", in_wsl, root=home)
    for name in ("plain", awkward):
        (home / name).mkdir()
        program.open_tab("one", str(home / name), witness.argv, {"BYRE_HOME": name})
        spawn = wezterm.calls[-2]
        assert " ".join(spawn[2:12]) == "spawn --domain-name local -- wsl.exe --distribution Debian --user ada --cd"
        assert spawn[13] == "--exec"
        assert not set("".join(spawn)) & set('"\\%')
        run(spawn[14:], spawn[12])
        assert witness.report() == [str(home / name), name, []]


@pytest.mark.parametrize(
    "folder",
    ["c/Program Files/WezTerm", "d/Users/ada/AppData/Local/Programs/WezTerm", "c/Users/Ada L/scoop/shims"],
)
def test_the_windows_wezterm_is_found_on_any_drive(home, in_wsl, folder):
    linux, windows = StandIn(home / "bin/wezterm"), StandIn(home / "mnt" / folder / "wezterm.exe")
    programs.find("wezterm", in_wsl, root=home)
    assert (len(windows.calls), linux.calls) == (1, [])


@pytest.mark.parametrize("setting", [None, "E:\\Tools\\wezterm.exe", "~/tools/wezterm.exe"])
def test_a_wezterm_elsewhere_is_found_by_windows_or_by_the_setting(home, in_wsl, setting):
    wezterm = StandIn(home / "tools/wezterm.exe")
    StandIn(home / "bin/where.exe", "sys.exit(1)" if setting else r"print('E:\\Tools\\wezterm.exe', end='\r\n')")
    StandIn(home / "bin/wslpath", rf"assert args == ['-u', 'E:\\Tools\\wezterm.exe']; print({str(wezterm.path)!r})")
    programs.find("wezterm", in_wsl, wezterm=setting, root=home)
    assert len(wezterm.calls) == 1


def test_without_interop_the_windows_wezterm_is_not_tried(home, in_wsl):
    wezterm = StandIn(home / "bin/wezterm.exe")
    (home / INTEROP).unlink()
    with pytest.raises(ByreError, match="binfmt_misc/register"):
        programs.find("wezterm", in_wsl, root=home)
    assert wezterm.calls == []


def test_iterm_gets_values_as_arguments_and_none_of_its_own_syntax(home, env, witness, awkward):
    osascript = StandIn(home / "bin/osascript")
    (home / awkward).mkdir()
    programs.find("iterm", env).open_tab(awkward, str(home / awkward), witness.argv, {"BYRE_HOME": awkward})
    _, script, _, command, title = osascript.calls[1]
    assert "数据" not in script
    assert title == awkward.replace("\\(", "\\ (")
    assert "\\" not in command
    assert "$$" not in command
    run(shlex.split(command))
    assert witness.report() == [str(home / awkward), awkward, []]


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ({"TERM_PROGRAM": "WezTerm", "KITTY_WINDOW_ID": "1"}, "wezterm"),
        ({"TERM_PROGRAM": "WezTerm", "TERM": "xterm-kitty", "KITTY_WINDOW_ID": "1"}, "kitty"),
        ({"TERM_PROGRAM": "iTerm.app", "TMUX": "socket,1,0"}, "tmux"),
        ({"ITERM_SESSION_ID": "w0t0p0"}, "iterm"),
    ],
)
def test_the_innermost_program_is_the_default(home, env, variables, name):
    for program in ("tmux", "kitty", "wezterm", "osascript"):
        StandIn(home / "bin" / program, "print('$0')")
    assert programs.find(None, env | variables, root=home).name == name


@pytest.mark.parametrize("name", [None, "tmux", "kitty", "wezterm", "iterm"])
def test_a_program_that_is_not_there_is_missing(home, env, name):
    with pytest.raises(ByreError) as refusal:
        programs.find(name, env, wezterm=str(home / "gone"), root=home)
    assert refusal.value.code == "missing"


@pytest.mark.parametrize(("name", "program"), [("wezterm", "wezterm"), ("iterm", "osascript")])
def test_a_program_that_does_not_answer_is_missing_in_its_own_words(home, env, name, program):
    StandIn(home / "bin" / program, "sys.exit('no connection')")
    with pytest.raises(ByreError, match="no connection") as refusal:
        programs.find(name, env, root=home)
    assert refusal.value.code == "missing"


def test_a_container_on_the_wsl_kernel_is_not_wsl(home):
    write(home / "proc/sys/kernel/osrelease", "5.15.90.1-microsoft-standard-WSL2\n")
    assert wsl.checks({}, home) == []
    (home / "run/WSL").mkdir(parents=True)
    assert wsl.is_wsl({}, home)


def test_interop_is_well_only_once_it_is_persisted(home, in_wsl):
    write(home / "etc/binfmt.d/old.conf", "# :WSLInterop:M::MZ::/init:PF\n")
    (works, _), (lasts, advice) = wsl.checks(in_wsl, home)
    assert (works, lasts) == (True, False)
    assert "echo ':WSLInterop:M::MZ::/init:PF' | sudo tee /etc/binfmt.d/WSLInterop.conf" in advice
    write(home / "etc/binfmt.d/WSLInterop.conf", ":WSLInterop:M::MZ::/init:PF\n")
    assert [well for well, _ in wsl.checks(in_wsl, home)] == [True, True]


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({}, "sudo tee /proc/sys/fs/binfmt_misc/register"),
        ({INTEROP: "disabled\n"}, f"echo 1 | sudo tee /{INTEROP}"),
        ({"etc/wsl.conf": "[interop]\r\nenabled = false # why\r\n"}, "set enabled=true"),
        ({f"{INTEROP}-late": "enabled\n", "etc/wsl.conf": "not a setting"}, "works"),
    ],
)
def test_each_state_of_interop_has_its_own_advice(home, files, advice):
    for name, text in files.items():
        write(home / name, text)
    well, said = wsl.checks({"WSL_DISTRO_NAME": "Debian"}, home)[0]
    assert advice in said
    assert well == (advice == "works")
