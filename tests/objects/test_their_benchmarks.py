import numpy as np

from benchmarks import boxes, sites
from tests.support import TINY, flags


def test_layouts_of_sites():
    truth, given = np.repeat(np.arange(6), 8), np.tile(np.arange(4), 12)
    held = {
        name: [len(set(truth[site == each])) for each in range(site.max() + 1)]
        for real in (None, given)
        for name, site in sites.layouts(truth, real, 0)
    }
    assert list(held.values())[1:] == [[2] * 3, [2] * 3, [6] * 4, [3] * 4]


def test_the_table_of_sites(benchmark_folder, tmp_path, monkeypatch, capsys):
    words = [f"--scanned={benchmark_folder}", "--ways", "Nothing", "`--confounder`", f"--out={tmp_path}"]
    monkeypatch.setattr("sys.argv", ["sites", *words, *flags(TINY)])
    sites.main()
    rows = [line.split(" | ")[1] for line in capsys.readouterr().out.strip().splitlines()[2:]]
    assert rows == ["every class at each site", "half the classes at each", "predicting a new site"]


def test_made_up_frames_hold_two_and_a_half_boxes_each(tmp_path):
    boxes.write_frames(tmp_path / "x", 10, (64, 48))
    assert len(boxes.Source(f"{tmp_path}/x/frames", boxes=f"{tmp_path}/x/boxes.json").load()) == 25
