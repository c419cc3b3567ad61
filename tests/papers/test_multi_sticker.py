from contextlib import nullcontext
from dataclasses import replace

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.defenses.catalog import parse
from stickerproof.jobs.runner import Jobs
from stickerproof.papers import multi_sticker


def test_the_papers_tables_have_every_row(lisa_cnn, lisa, tmp_path, monkeypatch):
    # A hundred masks a photo, every setting of each defence and all six signs would take minutes.
    monkeypatch.setattr(multi_sticker, "parse", lambda name: parse(name) and parse(name.replace("100", "2")))
    best = multi_sticker._Scorer._best
    monkeypatch.setattr(multi_sticker._Scorer, "_best", lambda scorer, names: best(scorer, names[:2]))
    monkeypatch.setattr(multi_sticker, "PAPER_SOURCES", ("stop", "speedLimit25"))
    # Keeping a thousand tiny jobs costs more than doing them.
    monkeypatch.setattr("stickerproof.commands.reproduce.open_jobs", lambda *_: nullcontext(Jobs()))
    fitting, clean, front = multi_sticker.close_ups(lisa_cnn, Dice())
    assert len(clean) == 2 * 11
    monkeypatch.setattr(multi_sticker, "close_ups", lambda *_: (fitting, clean[:6], front))
    few = replace(lisa, train=lisa.train.spread(200, Dice()), test=lisa.test.spread(48, Dice()))
    result = sp.reproduce("multi-sticker", lisa_cnn, few, tmp_path, effort=0.004)
    for setting in result.settings:
        assert [len(rows) for rows in setting.tables.values()] == [4, 24, 24, 20, 4, 15]
    assert result.settings[0].baseline["CA"].total == 6
    assert "0.922" in (tmp_path / "report.html").read_text()
