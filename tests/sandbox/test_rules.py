"""What needs no sandbox to be told."""

import json

import pytest

from byre.agents.builtin import ADAPTERS
from byre.sandbox import providers
from byre.sandbox.mounts import Mounts
from byre.sandbox.warden import company, copies
from byre.sandbox.warden.policy import Policy, matches
from byre.sandbox.warden.seatbelt import Seatbelt


def test_a_rule_covers_its_own_name_and_port_only():
    rules = [("*.example.org", 0), ("db.test", 5432)]
    assert matches(rules, "a.b.example.org", 443) and matches(rules, "db.test", 5432)
    others = [("example.org", 443), ("evilexample.org", 443), ("a.example.org", 22), ("db.test", 443)]
    assert not any(matches(rules, *other) for other in others)


def test_a_provider_is_what_the_users_settings_and_keys_name():
    settings = [
        b'# base_url = "https://old.test"\nbase_url = "https://gateway.test:8443/v1"',
        b'{"groq": {"apiKey": "$MINE"}}',
    ]
    hosts = providers.hosts_of(
        ADAPTERS["pi"], {"DEEPSEEK_API_KEY": "k", "OTHER_BASE_URL": "http://other.test"}, settings
    )
    assert set(hosts) == {("gateway.test", 8443), ("api.groq.com", 0), ("api.deepseek.com", 0)}
    assert providers.key_variables(settings) == ["MINE"]


def test_toolchains_are_shown_without_what_their_users_keep_beside_them(tmp_path):
    wanted = ".local/bin .local/lib .cargo/bin .nvm/v24/bin .nvm/v24/lib .local/share/ruff/bin .local/share/ruff/lib"
    for folder in f"{wanted} .local/share/keyrings .cargo/credentials lib dotfiles".split():
        (tmp_path / folder).mkdir(parents=True)
    for program in (".local/share/ruff/bin/ruff", "dotfiles/script"):
        (tmp_path / program).touch()
        (tmp_path / ".local/bin" / program.rpartition("/")[2]).symlink_to(tmp_path / program)
    mounts = Mounts(str(tmp_path), [])
    mounts.show_toolchains(
        {"PATH": ":".join(f"{tmp_path}/{each}" for each in (".local/bin", ".cargo/bin", ".nvm/v24/bin", ""))}
    )
    shown = {target.removeprefix(f"{tmp_path}/") for _, _, target in mounts.all() if target.startswith(f"{tmp_path}/")}
    assert shown == {*wanted.split(), "dotfiles/script"}


def test_the_seatbelt_profile_denies_by_default_and_puts_the_narrower_rule_last(tmp_path):
    """Only its text: Seatbelt cannot run here."""
    policy, work = Policy(), '/home/u/a "b"'
    policy.folder, policy.reserved = work, [".github/hooks"]
    policy.mounts = [("write", "/place/git", f"{work}/.git"), ("write", work, work), ("empty", "", "/home/u")]
    lines = Seatbelt(policy, str(tmp_path), range(4000, 4010)).profile().splitlines()
    quoted = '"/home/u/a \\"b\\"'
    in_order = [
        "(deny default)",
        '(deny file-read-data file-write* (subpath "/home/u"))',
        f'(allow file-read* file-write* (subpath {quoted}"))',
        f'(deny file-read-data file-write* (subpath {quoted}/.git"))',
        f'(deny file-write* (subpath {quoted}/.github/hooks"))',
        f'(deny file-write-unlink (literal {quoted}/.github"))',
    ]
    assert [line for line in lines if line in in_order] == in_order
    assert sum("remote ip" in line for line in lines) == 11


@pytest.mark.parametrize("agent", ADAPTERS)
def test_every_agent_runs_unasked_in_a_sandbox_and_has_a_provider_and_its_project_settings_protected(agent):
    adapter = ADAPTERS[agent]
    assert adapter.runs_unasked(adapter.options.parse(adapter.confined_args([])), None) or agent == "goose"
    assert adapter.confined.hosts or adapter.confined.any_provider
    assert adapter.project_files or adapter.confined.protected


def test_a_protected_path_within_another_does_not_open_that(tmp_path):
    (tmp_path / ".cursor").mkdir(), (tmp_path / ".cursor/mcp.json").touch()
    policy = Policy()
    policy.folder = policy.place = str(tmp_path)
    policy.reserved, policy.kept = [".cursor"], [".cursor/mcp.json"]
    assert list(company.protections(policy, "")) == [("read", f"{tmp_path}/.cursor", f"{tmp_path}/.cursor")]


def test_a_key_comes_back_out_only_as_the_token_of_a_log_in(tmp_path):
    def login(key):
        return {"account": {"key": key, "refresh_token": "r"}, "paid": {"key": key}}

    (original := tmp_path / "auth.json").write_text(json.dumps(login("old")))
    copies.follow(str(original), str(tmp_path), "copy")
    (tmp_path / "copy").write_text(json.dumps(login("new")))
    copies.exchange(str(original), str(tmp_path), "copy")
    assert json.loads(original.read_text()) == login("new") | {"paid": {"key": "old"}}
