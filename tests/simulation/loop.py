"""An event loop that never waits and has no threads, so that a seed decides the order of everything."""

import asyncio
import selectors


class _Skipping(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, chance):
        self._chance = chance
        self._skipping = _Skipping()
        self._free_at = {}
        super().__init__(self._skipping)

    def time(self):
        return self._skipping.now

    def delay(self):
        """How long a thread or another process takes: mostly no time, and now and then long enough for a race."""
        return self._chance.choice([0, 0, 0.001, 0.001, 0.01, 0.05, 0.3])

    def run_in_executor(self, executor, function, *args):
        done, at = self.create_future(), self.time() + self.delay()
        if executor:  # It has one thread, which keeps the order.
            at = self._free_at[executor] = max(at, self._free_at.get(executor, 0) + 1e-6)

        def run():
            if not done.cancelled():
                try:
                    done.set_result(function(*args))
                except Exception as error:
                    done.set_exception(error)

        self.call_at(at, run)
        return done
