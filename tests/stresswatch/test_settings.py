import os
import re
from pathlib import Path

import pytest
from faust.transport.drivers.aiokafka import credentials_to_aiokafka_auth

from streams import kafka_worker
from streams.errors import InputError
from stresswatch.settings import Settings, load_settings
from tests.stack.services import free_port
from tests.support import stresswatch


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("STRESSWATCH_")]:
        monkeypatch.delenv(name)


def test_a_flag_beats_the_environment_which_beats_the_file(monkeypatch):
    assert load_settings().floor == 3
    Path("stresswatch.toml").write_text('floor = 4\nthreads = 4\nkafka-topic = "from-file"')
    monkeypatch.setenv("STRESSWATCH_FLOOR", "5")
    monkeypatch.setenv("STRESSWATCH_THREADS", "5")
    monkeypatch.setenv("STRESSWATCH_KAFKA_TOPIC", "")
    settings = load_settings(floor=6, threads=None)
    assert (settings.floor, settings.threads, settings.kafka_topic) == (6, 5, "from-file")


def test_another_file_is_named_by_the_environment_or_a_flag(monkeypatch):
    for name, floor in (("stresswatch", 4), ("named", 5), ("flagged", 6)):
        Path(f"{name}.toml").write_text(f"floor = {floor}")
    monkeypatch.setenv("STRESSWATCH_CONFIG", "named.toml")
    assert (load_settings().floor, load_settings(Path("flagged.toml")).floor) == (5, 6)


@pytest.mark.parametrize(
    ("written", "named"),
    [
        ('flor = "hush"', "flor"),
        ('author_key = "hush"', "author_key"),
        ('clickhouse_url = "http://me:hush@localhost:8123"', "clickhouse_url"),
        ('kafka_password = "hush"', "go together"),
        ('kafka_ca_file = "stresswatch.toml"', "need kafka_tls"),
        ("kafka_retention_days = 30", "kafka_retention_days"),
        ("floor = ", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named_and_its_value_is_not(written, named):
    Path("stresswatch.toml").write_text(written)
    with pytest.raises(InputError, match=named) as refusal:
        load_settings()
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("mechanism", [None, "PLAIN", "SCRAM-SHA-512"])
def test_both_kafka_clients_get_the_same_login(tls, mechanism):
    login = {"kafka_user": "me", "kafka_password": "hush"} if mechanism else {}
    cluster = load_settings(
        kafka_brokers="localhost:1", kafka_tls=tls, kafka_sasl_mechanism=mechanism, **login
    ).cluster()
    fausts, other = dict(credentials_to_aiokafka_auth(kafka_worker.credentials(cluster))), cluster.login()
    contexts = fausts.pop("ssl_context", None), other["ssl_context"]
    assert all(context.check_hostname if tls else context is None for context in contexts)
    assert fausts.items() <= other.items()
    assert fausts.get("sasl_mechanism") == mechanism
    assert "hush" not in repr(cluster)


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == set(Settings.model_fields)


def test_the_doctor_passes_a_new_install_and_names_each_part_that_is_down():
    assert "WRONG" not in stresswatch("doctor", "--data", "data").stdout
    assert not Path("data", "store").exists()
    closed = f"127.0.0.1:{free_port()}"
    Path("stresswatch.toml").write_text(
        f'clickhouse_url = "http://{closed}"\nauthor_key = "{"k" * 32}"\ntriton_url = "{closed}"\n'
        f'[[routes]]\nname = "team"\nslack.url = "http://{closed}/hush"'
    )
    report = stresswatch("doctor", "--data", "data", check=False).stdout
    assert re.findall(r"^WRONG  ([\w ]+):", report, re.MULTILINE) == ["store", "Triton", "route team"]
    assert "hush" not in report


def test_a_shipped_model_is_known_in_any_letter_case():
    assert [load_settings(model=name).model for name in ("Fast", "Models/Mine")] == ["fast", "Models/Mine"]
