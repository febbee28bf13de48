import threading
from pathlib import Path

import pytest

from tokbench import TokbenchError
from tokbench.files import replacing, write_files


def test_a_failure_leaves_the_old_files_and_nothing_else(tmp_path):
    first, second = tmp_path / "a", tmp_path / "b"
    write_files({first: b"old a", second: b"old b"})
    with pytest.raises(KeyboardInterrupt), replacing(first, second) as drafts:
        drafts[0].write_bytes(b"new")
        raise KeyboardInterrupt
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old a", "b": b"old b"}


def test_writers_of_one_output_take_turns(tmp_path):
    paths = [tmp_path / name for name in "abc"]

    def write(mark):
        for _ in range(10):
            write_files(dict.fromkeys(paths, mark * 10_000))

    threads = [threading.Thread(target=write, args=(mark,)) for mark in (b"x", b"y", b"z")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(tmp_path.iterdir()) == paths
    assert len({path.read_bytes() for path in paths}) == 1


def test_a_folder_is_never_replaced(tmp_path):
    for path in (tmp_path, Path("-")):
        with pytest.raises(TokbenchError, match="not a file"):
            write_files({path: b""})
