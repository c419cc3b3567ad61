"""Match a data set's labels to a model's classes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from stickerproof.data.class_names import check_classes, find_classes, natural_order, plain
from stickerproof.data.crops import Crop
from stickerproof.errors import StickerproofError, listing


@dataclass(frozen=True)
class Matching:
    """The class of each label that has one, and a sentence on how, unless it was simply by name."""

    indices: dict[str, int]
    note: str = ""


def find_labels(crops: Iterable[Crop], classes: Sequence[str]) -> Matching:
    """Match labels by name; or all by their aliases; or, if only they are numbers, as the model's outputs."""
    aliases = {crop.label: crop.alias for crop in crops if crop.label is not None}
    by_name = find_names(aliases, classes)
    known = find_names(filter(None, aliases.values()), classes)
    by_alias = {label: known[alias] for label, alias in aliases.items() if alias in known}
    if len(by_alias) > len(by_name):
        label = min(by_alias)
        return Matching(by_alias, f"The label {label} is the model's class {classes[by_alias[label]]}, and so on.")
    numbers = {label: int(plain(label)) for label in aliases if plain(label).isdecimal() and len(label) < 20}
    are_bare_numbers = numbers and len(numbers) == len(aliases) and not any(aliases.values())
    if are_bare_numbers and max(numbers.values()) < len(classes) and not any(plain(c).isdecimal() for c in classes):
        label = min(numbers, key=numbers.__getitem__)
        return Matching(numbers, f"Labels count the model's outputs from 0: {label} is {classes[numbers[label]]}.")
    return Matching(by_name)


def find_names(labels: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """Like `find_classes`, for names that may be percent-escaped, led by the output's number, or `named_apart`.

    >>> sorted(find_names(["other (2)", "0 stop"], ["stop", "other", "other"]).items())
    [('0 stop', 0), ('other (2)', 2)]
    """
    found = find_classes(labels := set(labels), classes)
    if others := labels - found.keys():
        numbered = dict(enumerate(classes))
        led = [f"{number} {name}" for number, name in numbered.items()]
        for spellings in (classes, led, list(named_apart(numbered).values())):
            known = find_classes(map(unquote, others), spellings)
            found = {label: known[unquote(label)] for label in others if unquote(label) in known} | found
    return found


def match_labels(crops: Sequence[Crop], classes: Sequence[str]) -> list[int]:
    """Index each crop's label among `classes`, refusing any that is not there."""
    indices = find_labels(crops, classes).indices
    if unknown := {str(crop.label): crop.source for crop in crops if crop.label not in indices}:
        spellings = Counter(map(plain, classes))
        for label, source in unknown.items():
            if spellings[plain(label)] > 1:
                raise StickerproofError(
                    f"{source}: the model has {spellings[plain(label)]} classes named {label}; "
                    "name them apart in a file, and give it as --classes"
                )
        raise StickerproofError(
            f"{next(iter(unknown.values()))}: the model has no class {listing(unknown, 5)}; "
            f"its classes are: {listing(classes)}"
        )
    return [indices[str(crop.label)] for crop in crops]


def classes_of(crops: Iterable[Crop], origin: object) -> list[str]:
    """The classes of a data set that is read with no model: its labels, with one spelling of each."""
    spellings = {plain(label): label for label in sorted({str(crop.label) for crop in crops}, reverse=True)}
    return check_classes(natural_order(key if key.isdecimal() else name for key, name in spellings.items()), origin)


def named_apart(names: Mapping[int, str]) -> dict[int, str]:
    """Keep numbered classes that share a name from merging.

    >>> named_apart({0: "stop", 1: "other", 2: "Other"})
    {0: 'stop', 1: 'other (1)', 2: 'Other (2)'}
    """
    counts = Counter(map(plain, names.values()))
    return {number: name if counts[plain(name)] == 1 else f"{name} ({number})" for number, name in names.items()}
