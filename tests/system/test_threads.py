import threading

from byre.system import threads


def test_a_thread_gives_up_its_turn_while_it_waits_and_takes_it_back():
    with threads.taking_turns():
        with threads.waiting():
            assert not threads._TURN.locked()
        assert list(threads.with_rests(range(100))) == list(range(100))
        assert threads._TURN.locked()
    assert not threads._TURN.locked()


def test_one_that_is_stuck_with_the_turn_stops_no_other(monkeypatch):
    monkeypatch.setattr(threads, "_LONGEST_WAIT", 0.01)
    done = []
    with threads.taking_turns():
        other = threading.Thread(target=threads.taking_turns()(lambda: done.extend(threads.with_rests(range(100)))))
        other.start(), other.join()
        assert len(done) == 100 and threads._TURN.locked()
