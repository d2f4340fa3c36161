"""What release 0.1.0 stored, of invented posts, and a digest of each view as that release showed it."""

import hashlib
import json
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support import NOW, calm, feed, raised
from warehouse import backups, labels
from warehouse.store import Store

RELEASE = Path(__file__).with_name("release_0_1")
BACKUP = RELEASE / "backup.zip"


@pytest.mark.parametrize("migrations", [7, None], ids=["its store", "its backup"])
def test_what_the_first_release_stored_opens_whole(tmp_path, monkeypatch, migrations):
    missing = Store._missing_migrations
    with monkeypatch.context() as patched:
        if migrations:
            patched.setattr(
                Store, "_missing_migrations", lambda s: [x for x in missing(s) if x[0] <= migrations]
            )
        with Store(tmp_path, key=backups.read_key(BACKUP)) as store:
            if migrations:
                load_tables(store, tmp_path)
            else:
                backups.restore(store, BACKUP, [], tmp_path / "models", NOW.date())
    with Store(tmp_path) as store:
        for view, digest in json.loads((RELEASE / "views.json").read_text()).items():
            shown = store.report(f"SELECT * FROM {view} ORDER BY ALL", "TSVWithNames")
            assert hashlib.sha256(shown).hexdigest()[:16] == digest, view
        assert [label.text for label in labels.list_labels(store)] == ["The zorblat scares me"]
        before = raised(store)
        feed(store, calm(range(21, 24), 6, platform="later"))
        assert raised(store) == before == [("new", "zorblat", 17)]


def load_tables(store, folder):
    with ZipFile(BACKUP) as archive:
        for name in archive.namelist():
            if name.startswith("tables/") and archive.getinfo(name).file_size:
                store.load(name.removeprefix("tables/"), Path(archive.extract(name, folder)))
