import pytest

import tokbench


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("kind", ["word", "char"])
def test_a_cluster_gives_the_local_bytes(kind, scheduler, several_shards, tmp_path):
    long = tmp_path / "long.txt"
    long.write_bytes(b"one very long line " * 70_000)
    corpus = [several_shards, long]

    def files(folder, **where):
        tokenizer = tokbench.train(kind, corpus, **where)
        tokenizer.save(folder / "model")
        tokbench.pack(tokenizer, corpus, folder / "tokens", eot=True, validation=0.1, **where)
        tokbench.write_bow(tokenizer, corpus, folder / "bags", **where)
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    assert files(tmp_path / "cluster", scheduler=scheduler) == files(tmp_path / "local", workers=1)
