"""What counts as a secret in a variable or on a command line."""

import json

import pytest

from byre.agents import secrets

SERVER = {"command": "serve", "args": ["--token", "hush-1"], "env": {"PORT": "80", "SEED": "hush-2", "A": "${A}"}}
REMOTE = {"url": "https://me:hush-3@example.com/?token=hush-4", "headers": {"Authorization": 'Bearer hush"5'}}


@pytest.mark.parametrize(
    "args",
    [
        ["--api-key", "hush"],
        ["--api-key=hush", "--auth-token", "hush two", "--api-key", "hush-again"],
        ["--mcp-config", json.dumps({"mcpServers": {"a": SERVER, "b": REMOTE}})],
        ["-c", 'mcp_servers.a.env.GITHUB_TOKEN="hush"', "-c", 'mcp_servers.b.http_headers={X-Team="hush"}'],
        ["env", "DB_PASSWORD=hush", "curl", "-H", "Authorization: Bearer hush-123", "sk-hush0123456789abcdef"],
    ],
)
def test_secrets_are_taken_out_of_arguments_and_put_back_exactly(args):
    concealed, values = secrets.conceal(args)
    assert "hush" not in str(concealed)
    assert secrets.reveal(concealed, values) == args
    assert secrets.conceal(concealed) == (concealed, {})


@pytest.mark.parametrize(
    "args",
    [
        ["--max-tokens", "100", "--remote-auth-token-env", "MINE", "--no-auth", "word", "--hotkey", "x"],
        ["-c", 'model_providers.a.env_key="MINE"', "--settings", '{"apiKeyHelper": "pass show key"}'],
        ["--append-system-prompt", "Never print the token: it is a bearer token, and secret."],
        ["--mcp-config", '{"headers": {"Authorization": "Bearer ${MINE}"}, "env": {"DEBUG": "1"}}'],
    ],
)
def test_what_only_speaks_of_secrets_is_left_alone(args):
    assert secrets.conceal(args) == (args, {})


def test_only_what_is_plainly_no_secret_is_plain():
    plain = {"PORT": "3001", "NODE_ENV": "staging", "CI": "true", "API": "http://localhost:80", "WHERE": "/usr"}
    others = {"PIN": "1234", "DB_PASS": "1", "GIVEN": "hush", "DB_HOST": "me:hush@db", "ID": "123456", "W": "/hush"}
    assert [name for name, value in (plain | others).items() if secrets.is_plain(name, value)] == list(plain)
