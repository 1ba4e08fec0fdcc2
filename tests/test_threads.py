import os
import threading
import time

import pytest

from corpus_pipeline.threads import Once, map_on_threads


def test_results_come_in_order_and_an_error_skips_the_rest():
    assert list(map_on_threads(str, range(100), 3)) == list(map(str, range(100)))
    seen = []
    with pytest.raises(ZeroDivisionError):
        list(map_on_threads(lambda n: seen.append(n) or 1 / n, range(100), 2))
    assert len(seen) <= 5


def test_the_calling_thread_is_one_of_the_threads():
    both = threading.Barrier(2, timeout=30)
    met = set(map_on_threads(lambda _: (both.wait(), threading.get_ident())[1], range(2), 2))
    assert len(met) == 2 and threading.get_ident() in met
    assert set(map_on_threads(lambda _: threading.get_ident(), range(9), 1)) <= met


def test_an_interrupt_of_the_calling_thread_is_not_lost_behind_an_earlier_error():
    begun, interrupted = threading.Event(), threading.Event()

    def items():
        yield from range(2)
        begun.wait(30)

    def work(number):
        if number:
            interrupted.set()
            raise KeyboardInterrupt
        begun.set()
        interrupted.wait(30)
        raise ValueError

    with pytest.raises(KeyboardInterrupt):
        list(map_on_threads(work, items(), 2))


def test_a_value_is_made_once_but_a_failure_is_tried_again():
    divisors = [2, 0]
    value = Once(lambda: 1 / divisors.pop())
    with pytest.raises(ZeroDivisionError):
        value()
    assert list(map_on_threads(lambda _: value(), range(8), 4)) == [0.5] * 8


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_waits_for_a_value_that_is_being_made():
    begun, finished = threading.Event(), []
    Once(lambda: (begun.set(), time.sleep(0.1), finished.append(1))).start()
    begun.wait()
    if (child := os.fork()) == 0:
        os._exit(len(finished))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
