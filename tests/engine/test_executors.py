import threading
from itertools import count, islice

from corpus_pipeline.engine.executors import TASKS_AHEAD, ThreadExecutor


def test_results_keep_the_order_of_tasks_that_end_in_another():
    second_is_done = threading.Event()

    def work(task):
        assert task or second_is_done.wait(30)
        second_is_done.set()
        return task

    assert list(ThreadExecutor(2).map(work, range(20))) == list(range(20))


def test_few_tasks_are_taken_ahead_of_the_consumer():
    tasks = count()
    results = ThreadExecutor(2).map(str, tasks)
    assert list(islice(results, 3)) == ["0", "1", "2"]
    results.close()
    assert next(tasks) <= 3 + 2 * TASKS_AHEAD
