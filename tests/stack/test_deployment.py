"""docker-compose.yml and deploy/, as far as they can be checked with no Docker engine."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from modelserver.bundle import SHIPPED
from stresswatch.settings import load_settings
from tests.stack.services import ROOT, tools
from warehouse.metrics import METRICS


def compose(secrets, *overrides):
    ours = tools() / "compose" / "bin" / "docker-compose"
    files = [word for name in ("docker-compose.yml", *overrides) for word in ("-f", name)]
    command = [*([ours] if ours.exists() else ["docker", "compose"]), "--env-file", secrets, *files]
    return subprocess.run([*command, "config", "--format", "json"], cwd=ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    file = tmp_path_factory.mktemp("secrets") / "env"
    subprocess.run([ROOT / "deploy" / "make-secrets.sh", file], check=True)
    return file


@pytest.fixture(scope="module")
def services(secrets):
    return json.loads(compose(secrets).stdout)["services"]


def test_secrets_are_private_distinct_and_never_replaced(secrets):
    before = secrets.read_text()
    subprocess.run([ROOT / "deploy" / "make-secrets.sh", secrets], check=True)
    assert secrets.read_text() == before
    assert len(set(re.findall(r"=([0-9a-f]{64})\n", before))) == 5
    assert secrets.stat().st_mode & 0o077 == 0


def test_nothing_starts_without_each_secret(secrets, tmp_path):
    lines = secrets.read_text().split()
    for missing in lines:
        (tmp_path / "env").write_text("\n".join(line for line in lines if line != missing))
        assert "make-secrets.sh" in compose(tmp_path / "env").stderr


def test_every_service_is_pinned_checked_unprivileged_and_on_loopback(services):
    for name, service in services.items():
        if build := service.get("build"):
            image = re.search(r"^FROM (.+)", Path(build["context"], build["dockerfile"]).read_text(), re.M)[1]
        else:
            image = service["image"]
        assert re.search(r":v?\d+\.\d+", image), name
        assert service["healthcheck"]["test"], name
        assert service["user"].partition(":")[0] not in ("0", "root"), name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ())), name
        assert all(Path(v["source"]).exists() for v in service["volumes"] if v["type"] == "bind"), name


@pytest.mark.parametrize("name", ["models", "worker", "trainer", "console"])
def test_the_containers_settings_are_valid(services, name, monkeypatch):
    environment = services[name]["environment"] | {
        "STRESSWATCH_CONFIG": str(ROOT / "deploy/stresswatch.toml")
    }
    for variable, value in environment.items():
        monkeypatch.setenv(variable, value)
    settings = load_settings()
    named = {variable.removeprefix("STRESSWATCH_").lower() for variable in environment}
    assert named - {"config"} <= settings.model_fields_set
    assert settings.model == ("accurate" if (SHIPPED / "accurate").exists() else "fast")


def test_the_gpu_override_is_valid(secrets):
    services = json.loads(compose(secrets, "deploy/compose.gpu.yml").stdout)["services"]
    assert "--gpu" in services["models"]["command"]
    assert services["triton"]["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"


def test_the_alert_rules_fire_when_they_should():
    for command in ("check config deploy/prometheus/prometheus.yml", "test rules tests/stack/rules_test.yml"):
        done = subprocess.run(["promtool", *command.split()], cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    used = set(re.findall(r"stresswatch_\w+", (ROOT / "deploy/prometheus/rules.yml").read_text()))
    assert used <= {metric.name for metric in METRICS}
