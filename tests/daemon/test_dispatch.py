"""Every call gets an answer, whatever its handler does."""

import asyncio
from unittest.mock import Mock

import pytest

from byre.api.operations import OPERATIONS
from byre.daemon.dispatch import Caller, Dispatcher, Table
from byre.model.errors import ByreError


@pytest.mark.parametrize("name", ["sessions.transcript", "sessions.last"])
def test_a_result_that_cannot_be_sent_is_a_failure_and_no_silence(name):
    async def handler(params, caller):
        return {"text": "\udcff"}

    dispatcher = Dispatcher(Table({name: handler}, Mock()), Mock(), Mock(), Mock(), Mock())
    with pytest.raises(ByreError, match="failed inside byre"):
        asyncio.run(dispatcher.perform(OPERATIONS[name], None, Caller()))
