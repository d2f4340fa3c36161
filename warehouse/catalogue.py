"""The catalogue of stressors, and the analysts' edits of it.

Mentions are stored under ids derived from their wording. Names, merges and mutes are applied when they
are read, so that history follows an edit at once.
"""

from collections.abc import Collection, Iterable

from msgspec.structs import asdict, replace

from warehouse.errors import StoreError
from warehouse.records import Entry
from warehouse.store import Store


class Catalogue:
    """The catalogue as it stood when it was read."""

    def __init__(self, store: Store) -> None:
        self._store = store
        rows = store.rows(f"SELECT {', '.join(Entry.__struct_fields__)} FROM catalogue_entries FINAL")
        self.entries = {row[0]: Entry(*row) for row in rows}

    @staticmethod
    def read_splits(store: Store) -> dict[int, int]:
        """The entry of each wording that was split off."""
        return dict(store.rows("SELECT wording, stressor FROM catalogue_splits FINAL"))

    def head(self, stressor: int) -> int:
        """The id of the entry that holds `stressor` now."""
        entry = self.entries.get(stressor)
        return entry.merged_into if entry and entry.merged_into else stressor

    def members(self, head: int) -> list[int]:
        return [head, *(entry.id for entry in self.entries.values() if entry.merged_into == head)]

    def find(self, name: str) -> Entry:
        """The entry with this name or id. A name that was merged away finds the entry that took it."""
        found = [
            entry
            for entry in self.entries.values()
            if {name.casefold(), name.strip().casefold()} & {entry.name.casefold(), str(entry.id)}
        ]
        heads = {entry.id for entry in found if not entry.merged_into} or {
            entry.merged_into for entry in found
        }
        if not heads:
            raise StoreError(f"No stressor is called {name!r}. `stresswatch catalogue list` lists them.")
        if len(heads) > 1:
            raise StoreError(f"Several stressors are called {name!r}. Give one of the ids {sorted(heads)}.")
        return self.entries[heads.pop()]

    def has_wording(self, wording: int) -> bool:
        sql = (
            "SELECT 1 FROM stressor_counts WHERE wording = {wording:UInt64} LIMIT 1"
            " UNION ALL SELECT 1 FROM post_texts WHERE has(wording_ids, {wording:UInt64}) LIMIT 1"
        )
        return bool(self._store.rows(sql, wording=wording))

    def add(self, entries: Iterable[Entry]) -> None:
        """Adds those that are not there yet."""
        self._save([entry for entry in entries if entry.id not in self.entries])

    def name_founded(self, floor: int) -> None:
        """Lists the founded stressors that `floor` authors have named. A rarer name could identify a post."""
        rows = self._store.rows(
            "SELECT stressor, min(name), sumMap([toString(category)], [1]) FROM post_texts FINAL"
            " ARRAY JOIN stressors AS stressor, names AS name, categories AS category"
            " WHERE counted AND stressor NOT IN (SELECT id FROM catalogue_entries WHERE built_in)"
            " GROUP BY stressor HAVING uniqExact(author) >= {floor:UInt32}",
            floor=floor,
        )
        entries = []
        for stressor, name, (categories, counts) in rows:
            commonest = categories[counts.index(max(counts))]
            entries.append(replace(self.entries.get(stressor, Entry(stressor, name, "")), category=commonest))
        self._save([entry for entry in entries if entry != self.entries.get(entry.id)])

    def rename(self, entry: Entry, name: str) -> None:
        self._check_free(name.strip(), entry.id)
        self._save([replace(entry, name=name.strip())])

    def mute(self, entry: Entry, *, muted: bool) -> None:
        self._save([replace(entry, muted=muted)])

    def merge(self, entry: Entry, into: Entry) -> None:
        if entry.id == into.id:
            raise StoreError(f"Both are {into.name!r} already.")
        self._save([replace(self.entries[member], merged_into=into.id) for member in self.members(entry.id)])

    def unmerge(self, entry: Entry) -> None:
        self._save([replace(entry, merged_into=0)])

    def split(self, wordings: Collection[int], entry: Entry) -> None:
        """Moves wordings to `entry`, in the posts that still have their text and in all past counts.

        Each step can be repeated, so a split that was cut short is finished by giving it again.
        """
        store = self._store
        if entry.id not in self.entries:
            self._check_free(entry.name, entry.id)
            self._save([entry])
        written = store.stamp()
        store.insert(
            "catalogue_splits", [{"wording": w, "stressor": entry.id, "written": written} for w in wordings]
        )
        values = {"wordings": list(wordings), "to": entry.id, "written": written}
        moved = (
            "arrayMap((s, w) -> if(w IN {wordings:Array(UInt64)}, {to:UInt64}, s), stressors, wording_ids)"
        )
        texts = "(SELECT * FROM post_texts FINAL WHERE hasAny(wording_ids, {wordings:Array(UInt64)}))"
        store.execute(
            "INSERT INTO post_readings"
            " SELECT old.* REPLACE (new.moved AS stressors, {written:UInt64} AS written)"
            " FROM post_readings AS old FINAL"
            f" JOIN (SELECT id, platform, {moved} AS moved FROM {texts}) AS new"
            " ON old.id = new.id AND old.platform = new.platform",
            **values,
        )
        store.execute(
            f"INSERT INTO post_texts SELECT * REPLACE ({moved} AS stressors, {{written:UInt64}} AS written)"
            f" FROM {texts}",
            **values,
        )
        for table in ("stressor_counts", "stressor_days"):
            store.execute(
                f"ALTER TABLE {table} UPDATE term = {{to:UInt64}}"
                " WHERE wording IN {wordings:Array(UInt64)}",
                **values,
            )

    def _check_free(self, name: str, own_id: int) -> None:
        if not name.strip():
            raise StoreError("A stressor's name cannot be empty.")
        for other in self.entries.values():
            if other.name.casefold() == name.casefold() and other.id != own_id and not other.merged_into:
                raise StoreError(f"A stressor is already called {name!r}. To join the two, merge them.")

    def _save(self, entries: list[Entry]) -> None:
        self._store.insert(
            "catalogue_entries", [asdict(entry) | {"written": self._store.stamp()} for entry in entries]
        )
        self.entries |= {entry.id: entry for entry in entries}
