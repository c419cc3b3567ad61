import unicodedata
from pathlib import Path

import pytest

from stickerproof import StickerproofError
from stickerproof.data.class_names import find_classes, read_classes
from stickerproof.data.crops import Crop
from stickerproof.data.datasets import read_dataset
from stickerproof.data.labels import classes_of, match_labels


def crops(*labels):
    return [Crop(Path("a.png"), label=label) for label in labels]


def test_classes_match_by_name():
    found = find_classes(["00014", "14", "Speed Limit 25", "speed_limit_2"], ["speedLimit25", "1", "14"])
    assert found == {"00014": 2, "14": 2, "Speed Limit 25": 0}
    assert find_classes(["ab", "AB", "a b"], ["AB", "ab"]) == {"ab": 1, "AB": 0}


def test_unknown_classes_are_refused_or_passed_over(folder):
    with pytest.raises(StickerproofError, match=r"no class merge, speedLimit25; its classes are: stop, yield"):
        read_dataset(folder, (8, 8), ["stop", "yield"])
    assert len(read_dataset(folder, (8, 8), ["stop", "yield"], known_only=True).train) == 24


def test_numbers_within_a_name_stay_apart():
    assert classes_of(crops("W1-11", "W11-1", "w1_11", "14.0", "014"), "") == ["14", "W1-11", "W11-1"]


def test_other_spellings_of_a_class():
    labels = crops(unicodedata.normalize("NFD", "arrêt"), "%43ON", "a%2Fb", "100%25", "1_CON")
    assert match_labels(labels, ["arrêt", "CON", "a/b", "100%25", "100%"]) == [0, 1, 2, 3, 1]


def test_numbers_are_outputs_only_if_all_can_be():
    assert match_labels(crops("2", "00"), ["stop", "yield", "merge"]) == [2, 0]
    for labels, classes in [(("1", "3"), "abc"), (("1", "a"), "abc"), (("0", "1"), ["30", "50"])]:
        with pytest.raises(StickerproofError, match="has no class"):
            match_labels(crops(*labels), classes)


def test_a_name_that_two_outputs_have_means_neither():
    assert match_labels(crops("stop"), ["crane", "stop", "crane"]) == [1]
    with pytest.raises(StickerproofError, match="2 classes named crane"):
        match_labels(crops("crane"), ["crane", "stop", "crane"])


LISTS = {
    "plain.txt": "no\n30 zone\n\nno\n",
    "spaces.txt": "0 no\n1 30 zone\n2 no\n",
    "colons.txt": "names:\n  0: no\n  2: no\n  1: '30 zone'\n",
    "from-one.txt": "1. no\n2. 30 zone\n3. no\n",
    "bare.csv": '0,no\n1,"30 zone"\n2,no\n',
    "headed.csv": "Our classes\nShape;SignName;ClassId\nround;30 zone;1\nround;no;0\nround;no;2\n",
    "mapping.yaml": "0: no\n1: 30 zone\n2: no\n",
    "data.yaml": "nc: 3\nnames: [no, 30 zone, no]\n",
    "list.json": '["no", "30 zone", "no"]',
}


@pytest.mark.parametrize("name", LISTS)
def test_lists_of_classes(name, tmp_path):
    (tmp_path / name).write_text(LISTS[name])
    assert read_classes(tmp_path / name) == ["no", "30 zone", "no"]


@pytest.mark.parametrize("names", [["30 zone", "50 zone"], ["1.1", "1.2"], ["7", "3"]])
def test_names_may_start_with_numbers(names, tmp_path):
    (tmp_path / "c.txt").write_text("\n".join(names))
    assert read_classes(tmp_path / "c.txt") == names


@pytest.mark.parametrize(("text", "cause"), [("0,a\n2,b", "no class numbered 1"), ("0,a\n0,b", "both 'a' and 'b'")])
def test_bad_lists(text, cause, tmp_path):
    (tmp_path / "c.txt").write_text(text)
    with pytest.raises(StickerproofError, match=f"c.txt.*{cause}"):
        read_classes(tmp_path / "c.txt")


@pytest.mark.parametrize(
    "text",
    [
        "yield,1\nstop,0",
        "stop: 0\nyield: 1",
        "0 - stop\n1 - yield",
        "[0] stop\n[1] yield",
        ",0\n0,stop\n1,yield",
        "{0: 'stop',\n 1: 'yield'}",
        '["stop", "yield"]',
        "names:\n  0: stop\n  1: yield",
        '{"0": ["n01", "stop"], "1": ["n02", "yield"]}',
    ],
)
def test_lists_as_other_tools_print_them(text, tmp_path):
    (tmp_path / "c.txt").write_text(text)
    assert read_classes(tmp_path / "c.txt") == ["stop", "yield"]
