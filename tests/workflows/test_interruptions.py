"""Kills, full disks, damaged files and rivals: the same command always ends with the same predictions."""

import errno
import os

import pytest

import gcd_core
from gcd_core import GCDError
from gcd_core.cli import main
from gcd_core.cluster.select_k import KEstimate
from gcd_core.learn import fitting
from gcd_core.learn.backbone import cache
from tests.support import QUICK, contents, flags, python

SETTINGS = {**QUICK, "method": "ncgcd", "k": 4, "T": 1}

KILL_AT_EACH_WRITE = """
import os, sys
from pathlib import Path
import gcd_core.workflows.train
from gcd_core.cli import main

def attempt(writes):
    replace = Path.replace
    def dying(self, target):
        if not writes:
            os._exit(9)
        writes.pop()
        return replace(self, target)
    Path.replace = dying
    os._exit(main(sys.argv[1:]))

for kills in range(60):
    if not (child := os.fork()):
        attempt([None] * kills)
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != 9:
        print(kills, status)
        break
"""


def results(folder):
    return [(folder / name).read_bytes() for name in ("predictions.csv", "summary.json", "epochs/00003.json")]


def test_a_run_killed_again_and_again_ends_like_an_unbroken_one(photos, finished_run, cold_cache, tmp_path):
    done = python("-c", KILL_AT_EACH_WRITE, "train", photos, "--out", tmp_path / "run", *flags(SETTINGS))
    kills, status = map(int, done.stdout.split()[-2:])
    assert (kills > 5, status) == (True, 0), done.stderr
    assert results(tmp_path / "run") == results(finished_run.path)
    assert not list((tmp_path / "run").rglob("*.partial"))


@pytest.mark.parametrize("method", ["auto", "legogcd", "cleargcd"])
def test_each_kind_of_method_resumes_exactly(method, photos, tmp_path):
    def interrupt(stage, done, total):
        if (stage, done) == ("Training", 2):
            raise KeyboardInterrupt

    settings = {**QUICK, "method": method}
    with pytest.raises(KeyboardInterrupt):
        gcd_core.discover(photos, tmp_path / "broken", progress=interrupt, **settings)
    runs = [gcd_core.discover(photos, tmp_path / name, **settings) for name in ("broken", "whole")]
    assert results(runs[0].path) == results(runs[1].path)


def test_an_interrupted_run_keeps_its_k_when_the_estimate_changes(photos, tmp_path, monkeypatch):
    def interrupt(stage, done, total):
        if (stage, done) == ("Training", 2):
            raise KeyboardInterrupt

    settings = {**QUICK, "method": "cms", "k": "auto"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "estimate_k", lambda *_: KEstimate(9, [{"epoch": 0, "k": 9, "score": 1}]))
        gcd_core.discover(photos, tmp_path / "run", progress=interrupt, **settings)
    assert gcd_core.discover(photos, tmp_path / "run", **settings).summary["k"] == 9
    assert gcd_core.discover(photos, tmp_path / "anew", **settings).summary["k"] < 9


@pytest.mark.parametrize("room", [0, 3, 8, 14, 24])
def test_a_full_disk_loses_nothing(room, photos, finished_run, cold_cache, tmp_path, monkeypatch, refusal):
    fsync, left = os.fsync, iter(range(room))

    def filling(file):
        if next(left, None) is None:
            os.ftruncate(file, os.fstat(file).st_size // 2)
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(file)

    command = ["train", str(photos), "--out", str(tmp_path / "run"), *flags(SETTINGS)]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        assert "No space left" in refusal(*command)
    assert main(command) == 0
    assert results(tmp_path / "run") == results(finished_run.path)


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:-50] + bytes(50), lambda data: b""])
def test_a_damaged_cache_entry_is_made_again(damage, photos, finished_run, cold_cache, tmp_path):
    gcd_core.discover(photos, tmp_path / "first", **SETTINGS)
    shard = min(cold_cache.rglob("*.safetensors"))
    content = shard.read_bytes()
    shard.unlink()
    shard.write_bytes(damage(content))
    assert results(gcd_core.discover(photos, tmp_path / "second", **SETTINGS).path) == results(finished_run.path)


def test_the_trunk_runs_once_for_all_methods_and_seeds(photos, cold_cache, tmp_path, monkeypatch):
    encode, views = cache.TrunkPasses._encode, []
    monkeypatch.setattr(cache, "SHARD", 20)
    monkeypatch.setattr(cache.TrunkPasses, "_encode", lambda self, drawn: views.extend(drawn) or encode(self, drawn))
    for seed, method in enumerate(["ncgcd", "simgcd", "cleargcd", "cleargcd"]):
        gcd_core.discover(photos, tmp_path / str(seed), method=method, seed=seed, k=4, record="final", **QUICK)
        assert len(views) == 48 * (2 if method != "cleargcd" else 3)


@pytest.mark.slow
def test_two_jobs_share_one_cold_cache(photos, finished_run, cold_cache, tmp_path):
    commands = [("-m", "gcd_core", "train", photos, "--out", tmp_path / name, *flags(SETTINGS)) for name in "ab"]
    jobs = [python(*command, wait=False, env={"OMP_WAIT_POLICY": "passive"}) for command in commands]
    outputs = [job.communicate(timeout=200)[0] for job in jobs]
    assert [job.returncode for job in jobs] == [0, 0], outputs
    assert results(tmp_path / "a") == results(tmp_path / "b") == results(finished_run.path)


def test_a_different_run_is_never_overwritten(photos, run):
    before = contents(run.path)
    with pytest.raises(GCDError, match=r"different run \(seed was 0\)"):
        gcd_core.discover(photos, run.path, seed=1, **SETTINGS)
    assert gcd_core.discover(photos, run.path, **SETTINGS).finished
    assert contents(run.path) == before


def test_a_second_writer_is_turned_away(photos, tmp_path):
    def rival(stage, done, total):
        if stage == "Training":
            gcd_core.discover(photos, tmp_path / "run", **SETTINGS)

    with pytest.raises(GCDError, match="Another process"):
        gcd_core.discover(photos, tmp_path / "run", progress=rival, **SETTINGS)
