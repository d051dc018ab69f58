import base64
import hashlib

import pytest

from byre.model.reports import ResumeReport, StatusReport
from byre.terminal.reports import parse_resume, parse_status
from byre.terminal.sequences import SequenceFilter


def b64(text):
    return base64.b64encode(text.encode()).decode()


def signed(body, token="secret"):
    return f"{body}:mac={hashlib.sha256(f'{body}:{token}'.encode()).hexdigest()}".encode()


def test_a_status_report_is_read_with_or_without_padding_and_unknown_keys():
    body = f"state=blocked:kind=question:new=1:id=a/b:app=pi:title={b64('é')}:msg={b64('Sure?').rstrip('=')}"
    assert parse_status(body.encode()) == StatusReport("blocked", "a/b", "question", "pi", "é", "Sure?")


def test_an_unknown_kind_does_not_hide_that_the_program_is_blocked():
    assert parse_status(b"state=blocked:kind=payment") == StatusReport("blocked")


@pytest.mark.parametrize(
    "rest", ["state=dancing", "msg=!!", "msg=A", "msg=/w==", "msg=" + b64("a\x1b[2J"), "app=\x01", "app=" + "a" * 4096]
)
def test_a_faulty_status_report_is_discarded(rest):
    assert parse_status(f"state=idle:{rest}".encode()) is None


def test_a_signed_resume_report_is_a_mark_and_goes_no_further():
    body = signed(f"pid=7:time=1:argv={b64('pi')},{b64('--session')},{b64('')}:cwd={b64('/a b')}")
    result = SequenceFilter("secret").feed(b"\x1b]7577;" + body + b"\x1b\\")
    assert result.marks == [ResumeReport(7, ("pi", "--session", ""), "/a b")]
    assert result.shown == result.parsed == b""


def test_a_resume_command_can_be_withdrawn():
    assert parse_resume(signed("pid=7:time=1:clear=1"), "secret") == ResumeReport(7)


def test_a_resume_report_needs_the_token():
    body = f"pid=7:time=1:argv={b64('pi')}"
    assert parse_resume(signed(body, "guess"), "secret") is None
    assert parse_resume(signed(body, ""), "") is None
    assert parse_resume(body.encode(), "secret") is None
    assert parse_resume(signed(body).replace(b"pid=7", b"pid=8"), "secret") is None


@pytest.mark.parametrize(
    "body",
    [
        "pid=7",
        "pid=x:clear=1",
        "pid=-1:clear=1",
        "pid=7:argv=",
        f"pid=7:argv={b64('./pi')}",
        f"pid=7:argv={b64('pi')}:cwd={b64('relative')}",
        f"pid=7:argv={b64('pi' + chr(10))}",
    ],
)
def test_a_faulty_resume_report_is_discarded(body):
    assert parse_resume(signed(body), "secret") is None
