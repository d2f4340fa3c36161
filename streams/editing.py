"""Splitting a stressor, which needs both the catalogue and the way wordings are keyed."""

from collections.abc import Sequence

from streams.errors import InputError
from streams.naming import Namer, Stressor
from streams.reading import wording_id
from warehouse.catalogue import Catalogue
from warehouse.records import Entry


def split_off(catalogue: Catalogue, wordings: Sequence[str], name: str) -> Entry:
    """Moves wordings to the stressor called `name`, which is founded, or taken out of a merge, if need be."""
    called = [entry for entry in catalogue.entries.values() if entry.name.casefold() == name.casefold()]
    entry = min(called, key=lambda entry: entry.merged_into, default=None)
    if entry and entry.merged_into:
        catalogue.unmerge(entry)
    elif not wordings:
        raise InputError(
            f"Nothing called {name!r} was merged away, so name the wordings to move. "
            "`stresswatch catalogue wordings` lists a stressor's."
        )
    if unknown := [wording for wording in wordings if not catalogue.has_wording(wording_id(wording))]:
        raise InputError(
            f"No stored span is worded {unknown[0]!r}. `stresswatch catalogue wordings` lists a stressor's."
        )
    if entry is None:
        source = Namer().name(wordings[:1])[0]
        origin = catalogue.entries.get(source.id) if source else None
        # An entry that was renamed keeps the id of its first name.
        key = name.casefold()
        while Stressor.called(key).id in catalogue.entries:
            key += "'"
        entry = Entry(Stressor.called(key).id, name, origin.category if origin else "other")
    if wordings:
        catalogue.split([wording_id(wording) for wording in wordings], entry)
    return entry
