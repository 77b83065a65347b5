"""Several people on one run: nothing that one said is lost or changed by another's steps."""

import shutil
from contextlib import suppress

import numpy as np
import pytest

import gcd_core
from gcd_core import GCDError, Review
from gcd_core.cluster.propagation import LabelPropagation
from gcd_core.errors import ConflictError

NAMES = ["c0", "c1", "cat", "dog", "fox", "hen"]


def result(run):
    table = gcd_core.open_run(run).predictions().dropna(subset="category")
    return dict(zip(table["image"], table["category"], strict=True))


def said_by(steps):
    """The plain dictionary: the answers in force, in their order, with each merge renaming those before it."""
    said = {"0": "c0", "1": "c0", "30": "c1", "31": "c1"}
    for _, answers, renamed in steps:
        said = {image: renamed.get(name, name) for image, name in said.items()} | answers
    return said


@pytest.mark.parametrize("seed", [0, 1, 2, 18, 31, 50])
def test_random_steps_from_two_reviewers_match_a_plain_dictionary(review, seed):
    rng, path = np.random.default_rng(seed), review.run.path
    reviews, done, undone, taken_back = {who: Review(path, who) for who in "AB"}, [], {"A": [], "B": []}, 0
    for _ in range(70):
        who, kind = rng.choice(["A", "B"]).item(), rng.choice([*"aaaaaxmmsccuuuurro"])
        review, live, step = reviews[who], sorted(set(result(path).values())), None
        image, own = str(rng.integers(2, 180, endpoint=False)), [each for each in done if each[0] == who]
        if kind == "o":
            reviews[who] = Review(path, who)
        elif kind == "a":
            step = who, {image: rng.choice(NAMES).item()}, {}
            review.answer(step[1])
        elif kind == "x":
            step = who, {image: None}, {}
            review.exclude(image)
        elif kind == "m" and len(live) > 2:
            source, into = rng.choice(live, 2, replace=False).tolist()
            review.merge(source, into)
            step = who, {}, {} if into.startswith("new ") else {source: into}
        elif kind == "s":
            with suppress(GCDError):
                review.split(rng.choice(live))
                step = who, {}, {}
        elif kind == "c":
            step = who, {}, {}
            review.cut(int(rng.integers(1, 14)))
        elif kind in "ur":
            before, stack = result(path), own if kind == "u" else undone[who]
            try:
                (review.undo if kind == "u" else review.redo)()
            except GCDError as error:
                assert result(path) == before
                assert ("builds on" if stack else "nothing to") in str(error)
                assert kind == "r" or not stack or stack[-1] is not done[-1]  # The very last step always goes.
            else:
                taken_back += kind == "u" and own[-1] is not done[-1]
                if kind == "u":
                    done = [each for each in done if each is not own[-1]]
                    undone[who].append(own[-1])
                else:
                    done.append(undone[who].pop())
        if step:
            done, undone[who] = [*done, step], []
        now, said = result(path), said_by(done)
        assert {image: now.get(image) for image in said} == said
        assert review.run.predictions().equals(gcd_core.open_run(path).predictions())
    assert taken_back


@pytest.mark.parametrize("seed", range(3))
def test_undo_and_redo_retrace_every_step_exactly(review, seed):
    rng, tables = np.random.default_rng(seed), [review.run.predictions()]
    for kind in rng.permutation([*"aaaaaacccsmxup", "refine" if seed else "c"]):
        image, sizes = str(rng.integers(180)), tables[-1]["category"].value_counts()
        {
            "a": lambda image=image: review.answer({image: rng.choice(NAMES)}),
            "c": lambda: review.cut(int(rng.integers(4, 15))),
            "s": lambda sizes=sizes: review.split(sizes.index[0]),
            "m": lambda sizes=sizes: review.merge(*sizes.index[-2:]),
            "x": lambda image=image: review.exclude(image),
            "u": lambda image=image: review.not_sure(image),
            "p": lambda: review.spot_check(5),
            "refine": review.refine,
        }[kind]()
        tables.append(review.run.predictions())
        state = review.run.state
        assert (state.solved(review.run.model).category == state.category).all()  # As if all blocks were solved.
    for move, wanted in ((review.undo, tables[-2::-1]), (review.redo, tables[1:])):
        for table in wanted:
            move()
            assert gcd_core.open_run(review.run.path).predictions().equals(table)
        with pytest.raises(GCDError, match="nothing to"):
            move()


def test_undo_takes_back_ones_own_step_unless_another_builds_on_it(review):
    path, before = review.run.path, result(review.run)
    other = Review(path)
    review.answer({"60": "slip"})
    other.answer({"90": "fox"})
    review.undo()
    assert result(path) == before | dict.fromkeys(map(str, range(90, 120)), "fox")
    review.rename(before["120"], "hen")
    other.answer({"121": "hen"})
    with pytest.raises(GCDError, match="builds on"):
        review.undo()
    with pytest.raises(GCDError, match="nothing to undo"):
        Review(path, "newcomer").undo()


def test_a_request_is_applied_once_even_after_its_undo(review):
    def send(request):
        return Review(review.run.path, "tab").for_request(request, 0)

    for _ in range(2):
        send("1").answer({"60": "fox"})
        send("2").answer({"90": "hen"})
        send("3").undo()
    assert [step["id"] for step in review.run.store.read().edits] == ["1"]


def test_a_step_on_an_outdated_view_is_a_conflict(review):
    def stale():
        return Review(review.run.path, "B").for_request(str(len(review.run.store.read().edits)), 0)

    before = result(review.run)
    review.answer({"60": "boot"})
    for step in (lambda: stale().answer({"61": "ankle boot"}), lambda: stale().exclude("60")):
        with pytest.raises(ConflictError, match="now in 'boot'"):
            step()
    with pytest.raises(GCDError, match="no category named"):
        stale().rename(before["60"], "ankle boot")
    stale().answer({"61": "Boot", "90": "hen"})
    assert [result(review.run)[image] for image in ("61", "90")] == ["boot", "hen"]


def test_opening_and_undoing_give_what_was_seen_whatever_propagation_does_now(review, monkeypatch):
    start = review.run.predictions(edited=False)
    review.answer({"60": "fox"})
    seen = review.run.predictions()
    review.answer({"90": "hen"})
    monkeypatch.setattr(LabelPropagation, "solve", lambda self, evidence, blocks, category, margin: category.fill(0))
    review.undo()
    monkeypatch.setattr(LabelPropagation, "__init__", None)
    reopened = gcd_core.open_run(review.run.path)
    assert reopened.predictions()["category"].equals(seen["category"])
    assert reopened.predictions(edited=False).equals(start)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_answers_about_different_images_does_not_matter(review, seed, tmp_path):
    rng, start = np.random.default_rng(seed), result(review.run)
    review.merge(start["60"], start["90"])
    review.split(start["120"])
    other = Review(shutil.copytree(review.run.path, tmp_path / "other"))
    answers = [{image: rng.choice(NAMES)} for image in rng.permutation(180)[:12]]
    for first, last in zip(answers, answers[::-1], strict=True):
        review.answer(first)
        other.answer(last)
    assert result(review.run) == result(other.run)
