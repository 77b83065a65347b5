import os

import pytest

import gcd_core
from gcd_core.cli import main
from gcd_core.support import cache_budget
from tests.support import TINY, python

SETTINGS = {**TINY, "method": "kmeans", "k": 4, "record": "final"}


@pytest.fixture
def shards(cold_cache):
    """Four of a megabyte each, the one used longest ago first, beside a file that is not the cache's."""
    paths = [cold_cache / ("a" * 32) / f"{digit * 32}.safetensors" for digit in "3021"]
    for day, path in enumerate([cold_cache / "models/mine.safetensors", *paths]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(10**6))
        os.utime(path, (day * 86_400,) * 2)
    return paths


def left(paths):
    return [path.exists() for path in paths]


def test_the_command_shows_and_trims(shards, cold_cache, capsys, refusal):
    assert main(["cache"]) == main(["cache", "--trim"]) == 0
    assert "budget is 50 GB" in capsys.readouterr().out
    assert all(left(shards))
    assert main(["cache", "--trim", "0.0025"]) == 0
    assert left(shards) == [False, False, True, True]
    assert main(["cache", "--trim", "0"]) == 0
    assert (any(left(shards)), (cold_cache / "models/mine.safetensors").exists()) == (False, True)
    assert "number of gigabytes" in refusal("cache", "--trim", "lots")


def test_what_a_running_job_uses_stays_until_it_is_killed(shards):
    script = "import time, gcd_core.support.cache_budget as c\nwith c.running_job(): print(flush=True); time.sleep(300)"
    job = python("-c", script, wait=False)
    try:
        job.stdout.readline()
        os.utime(shards[0])
        assert cache_budget.trim(0) == 3 * 10**6
        assert left(shards) == [True, False, False, False]
    finally:
        job.kill()
        job.communicate()
    assert cache_budget.trim(0) == 10**6


def test_a_run_evicts_the_least_recently_used_but_not_what_it_read(shards, photos, tmp_path, monkeypatch):
    gcd_core.discover(photos, tmp_path / "first", **SETTINGS)
    (own,) = {shard.path for shard in cache_budget.shards()} - set(shards)
    os.utime(own, (0, 0))
    monkeypatch.setenv(cache_budget.VARIABLE, "0.0015")
    gcd_core.discover(photos, tmp_path / "second", **SETTINGS)
    assert left([own, *shards]) == [True, False, False, False, True]
