"""Steady time, on a machine whose clocks the test moves."""

from pytest import approx

from byre.system.clock import TICK, Clock


class Machine:
    def __init__(self):
        self.wall, self.monotonic = 1000.0, 50.0
        self.start_daemon()

    def start_daemon(self):
        self.clock = Clock(lambda: self.wall, lambda: self.monotonic)
        self.clock.tick()

    def freeze(self, seconds):
        self.wall += seconds
        self.monotonic += seconds

    def run(self, seconds):
        for _ in range(int(seconds / TICK)):
            self.freeze(TICK)
            self.clock.tick()


def test_a_frozen_daemon_and_a_suspended_machine_count_no_time():
    machine = Machine()
    machine.run(10)
    assert machine.clock.now() == 1010
    machine.freeze(70)
    assert 1010 < machine.clock.now() < 1011
    machine.clock.tick()
    machine.wall += 8 * 3600
    machine.run(5)
    assert 1015 < machine.clock.now() < 1016
    assert machine.clock.to_wall(machine.clock.now()) == approx(machine.wall)


def test_stamps_keep_their_order_across_jumps_in_both_directions():
    machine, stamps = Machine(), []
    for jump in (0, 3600, -120, 70):
        machine.wall += jump
        machine.run(2)
        stamps.append((machine.wall, machine.clock.now()))
    assert [machine.clock.from_wall(stamp) for stamp, _ in stamps] == approx([1002, 1004, 1006, 1008], abs=1e-6)
    assert [at for _, at in stamps] == approx([1002, 1004, 1006, 1008], abs=1e-6)
    assert machine.clock.from_wall(500) == 500


def test_a_stamp_made_after_a_moment_never_comes_out_before_it():
    for jump in (-120, 7, 8 * 3600):
        machine = Machine()
        machine.run(2)
        written = machine.clock.now()
        machine.freeze(0.1)
        before = machine.wall
        machine.wall += jump
        machine.freeze(0.1)
        after = machine.wall
        machine.freeze(0.1)
        assert written <= machine.clock.from_wall(before) <= machine.clock.from_wall(after) <= machine.clock.now()


def test_the_next_daemon_goes_on_though_the_clock_was_set_back_meanwhile():
    machine = Machine()
    machine.run(10)
    setting = machine.clock.setting("boot")
    machine.freeze(5)
    machine.wall -= 120
    machine.start_daemon()
    machine.clock.resume(setting, "boot")
    assert machine.clock.now() == 1015
    assert machine.clock.from_wall(1012) == 1012
