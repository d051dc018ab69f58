"""Following a set-up command, with no daemon."""

import asyncio
import subprocess
from concurrent.futures import ThreadPoolExecutor

from byre.workspaces import running
from rig.byre import PATIENCE


def test_a_running_command_holds_none_of_the_threads_that_the_whole_daemon_shares(tmp_path):
    async def follow(child):
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        following = asyncio.create_task(running._follow(child, str(tmp_path / "log"), lambda text: None))
        await asyncio.sleep(0.01)
        try:
            await asyncio.wait_for(asyncio.to_thread(child.stdin.write, b"installed"), PATIENCE)
        finally:
            child.stdin.close()
        return await following

    with (tmp_path / "log").open("wb") as log, subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log) as child:
        assert asyncio.run(follow(child)) == "installed"
