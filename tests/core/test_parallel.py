import os
from itertools import count, islice

import pytest

from tokbench.parallel import interruptible, ordered_map, using, worker_count


@pytest.mark.parametrize("holds_gil", [False, True])
def test_results_keep_their_order_and_workers_do_not_nest(holds_gil):
    with using(workers=2):
        results = list(
            ordered_map(lambda n: (n * n, worker_count(), os.getpid()), range(40), holds_gil=holds_gil)
        )
    squares, workers, processes = zip(*results, strict=True)
    assert squares == tuple(n * n for n in range(40))
    assert set(workers) == {1}
    assert (os.getpid() not in processes) == holds_gil


def test_only_a_few_items_are_in_flight():
    items = count()
    with using(workers=2):
        assert list(islice(ordered_map(abs, items), 3)) == [0, 1, 2]
    assert next(items) < 12


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        interruptible(lambda: 1 / 0)
    with using(workers=2), pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda n: 1 / n, [2, 1, 0]))
