import multiprocessing
import os
import threading
from functools import partial
from itertools import count, islice

import pytest

import tokbench
from tokbench.parallel import ordered_map, run_interruptibly, run_side_by_side, using, worker_count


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
        run_interruptibly(lambda: 1 / 0)
    with using(workers=2), pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda n: 1 / n, [2, 1, 0]))


def test_pack_in_a_worker_of_a_pool(tmp_path):
    line, count = "宝玉笑道，林妹妹来了。" * 31 + "\n", 10_000
    (tmp_path / "10MB.txt").write_text(line * count, "utf-8")
    word = tokbench.train("word", tokbench.Corpus.from_texts([line]))
    assert word.holds_gil
    pack = partial(tokbench.pack, word, tmp_path / "10MB.txt", tmp_path / "x", workers=2)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(pack)
    assert tokbench.load_tokens(tmp_path / "x").ids.tolist() == word.encode(line) * count


def test_calls_side_by_side_overlap_but_no_more_than_asked():
    pair, running, most = threading.Barrier(2, timeout=30), [], []

    def meet(number):
        running.append(number)
        pair.wait()
        most.append(len(running))
        pair.wait()
        running.remove(number)
        return number

    assert run_side_by_side([partial(meet, number) for number in range(6)], at_once=2) == list(range(6))
    assert max(most) == 2
