"""eRisk's files: one XML file of writings for each person, and one line of answers for each."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from modelserver.errors import ModelError
from trainer.questionnaire.form import Answers, Form

_LARGEST_FILE = 64 * 2**20
_ID = re.compile(r'[^\s,;"]+')
_WHOLE = re.compile(r"([0-9]{1,3})(?:\.0+)?")


def xml_files(path: Path) -> list[Path]:
    """The file itself or those in the folder, less the hidden ones that macOS adds."""
    found = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    return [file for file in found if file.suffix.lower() == ".xml"]


def read_writings(files: Iterable[Path], most: int) -> dict[str, list[str]]:
    """Each person's writings, oldest first, with the title before the text."""
    people: dict[str, list[str]] = {}
    for file in files:
        _check_size(file)
        try:
            root = ElementTree.parse(file).getroot()
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise ModelError(
                f"{file} is not well-formed XML ({error}). Mend it there: write & as &amp; and < as &lt;."
            ) from error
        if not (person := _field(root, "ID")):
            raise ModelError(f"{file} names nobody. It needs an <ID> beside its <WRITING> elements.")
        if person in people:
            raise ModelError(f"{file} has the <ID> {person}, as an earlier file has. Keep one file a person.")
        writings = sorted(root.iter("WRITING"), key=lambda writing: _field(writing, "DATE"))
        texts = (f"{_field(writing, 'TITLE')}\n\n{_field(writing, 'TEXT')}".strip() for writing in writings)
        people[person] = list(filter(None, texts))
        if sum(map(len, people.values())) > most:
            raise ModelError(f"This takes at most {most:,} writings. Split the people, or keep the newest.")
    return people


def write_writings(file: Path, person: str, writings: Iterable[tuple[datetime, str]]) -> None:
    root = ElementTree.Element("INDIVIDUAL")
    ElementTree.SubElement(root, "ID").text = person
    for time, text in writings:
        writing = ElementTree.SubElement(root, "WRITING")
        for tag, value in {"TITLE": "", "DATE": f"{time:%F %T}", "INFO": "simulated", "TEXT": text}.items():
            ElementTree.SubElement(writing, tag).text = value
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(file, "utf-8", xml_declaration=True)


def read_answers(file: Path, form: Form) -> dict[str, list[int]]:
    """A spreadsheet's commas or semicolons may stand for the white space."""
    _check_size(file)
    try:
        lines = file.read_text("utf-8-sig").splitlines()
    except UnicodeError as error:
        raise ModelError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    answers: dict[str, list[int]] = {}
    for number, line in enumerate(lines, 1):
        if not (cells := _cells(line)):
            continue
        person, values, where = cells[0], cells[1:], f"{file}, line {number}"
        if len(values) != len(form.items):
            raise ModelError(
                f"{where} has {len(values)} answers, and the {form.name} has {len(form.items)}. "
                "Write the person's id and then every answer, with no header."
            )
        if person in answers:
            raise ModelError(f"{where} is a second line for the same person. Keep one.")
        wholes = [int(found[1]) if (found := _WHOLE.fullmatch(value)) else -1 for value in values]
        for item, whole in zip(form.items, wholes, strict=True):
            if not form.lowest <= whole <= form.highest:
                raise ModelError(
                    f"{where}: the answer to item {item} is no whole number from {form.lowest} to "
                    f"{form.highest}. Mend it, or remove the line if it is a header."
                )
        answers[person] = wholes
    if not answers:
        raise ModelError(f"{file} holds no answers. Write a line for each person.")
    return answers


def check_ids(people: Iterable[str]) -> None:
    for person in people:
        if not _ID.fullmatch(person):
            raise ModelError(f"An answer file cannot hold the id {person!r}. Rename it, or give --json.")


def answer_lines(people: Sequence[str], answers: Answers) -> str:
    return "".join(f"{who} {' '.join(map(str, row))}\n" for who, row in zip(people, answers, strict=True))


def in_order(answers: Mapping[str, list[int]], people: Iterable[str]) -> Answers:
    return np.array([answers[person] for person in people], np.int64)


def _cells(line: str) -> list[str]:
    """An empty cell within the line stays, so that a missing answer cannot shift the others."""
    line = line.strip(" \t,;")
    delimiter = next((sign for sign in ";," if sign in line), None)
    return [cell.strip().strip('"') for cell in line.split(delimiter)]


def _field(parent: ElementTree.Element, tag: str) -> str:
    element = parent.find(tag)
    return "" if element is None else "".join(element.itertext()).strip()


def _check_size(file: Path) -> None:
    if file.stat().st_size > _LARGEST_FILE:
        raise ModelError(f"{file} is larger than {_LARGEST_FILE >> 20} MiB. Is it the right file?")
