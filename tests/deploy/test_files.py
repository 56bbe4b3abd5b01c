"""The container files, as their own tools and the service read them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from opengameagent_server.settings import load_settings
from tests.cluster.nginx import DEPLOY, make_secrets
from tests.support.programs import require

ROOT = DEPLOY.parent


def run(program, *arguments, **options):
    done = subprocess.run([require(program), *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def secrets(tmp_path):
    (folder := tmp_path / "deploy").mkdir()
    return make_secrets(folder)


@pytest.fixture
def settings_of(secrets, monkeypatch, caplog):
    """Loads a container's variables, with its mounts moved to where they are here."""

    def load(variables):
        for name, value in variables.items():
            if name.endswith("File"):
                folder = ROOT / "config" if value.startswith("/config/") else secrets
                value = folder / Path(value).name
                assert value.is_file()
            monkeypatch.setenv(name, str(value))
        settings = load_settings()
        assert not caplog.records
        assert len(settings.server_api_key.get_secret_value()) == 64
        return settings

    return load


def test_the_dockerfile_passes_hadolint():
    run("hadolint", ROOT / "Dockerfile")


@pytest.mark.parametrize(
    ("name", "host", "has_database"),
    [("compose.yaml", "agent", False), ("compose.cluster.yaml", "agent-2", True)],
)
def test_compose_gives_the_service_valid_settings(name, host, has_database, secrets, settings_of):
    copy = shutil.copy(DEPLOY / name, secrets.parent)
    model = {"MODEL_ENDPOINT": "https://models.example/v1", "MODEL": "small"}
    project = yaml.safe_load(run("docker-compose", "-f", copy, "config", env=os.environ | model))
    assert all(Path(secret["file"]).is_file() for secret in project["secrets"].values())
    service = project["services"][host]
    mounted = {f"/run/secrets/{secret['source']}" for secret in service["secrets"]}
    assert mounted == {v for v in service["environment"].values() if v.startswith("/run/secrets")}
    assert bool(settings_of(service["environment"]).database_url) == has_database


def test_the_kubernetes_manifests_match_the_api_schemas():
    report = run("kubernetes-validate", "--strict", DEPLOY / "kubernetes.yaml")
    assert report.count("passed") == 3


def test_a_pod_has_valid_settings_and_time_to_drain(settings_of):
    deployment, *_ = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    pod = deployment["spec"]["template"]["spec"]
    [agent] = pod["containers"]
    settings = settings_of({variable["name"]: variable["value"] for variable in agent["env"]})
    pause = int(agent["lifecycle"]["preStop"]["exec"]["command"][-1])
    assert settings.database_url
    assert pod["terminationGracePeriodSeconds"] > pause + settings.drain_seconds


def test_making_secrets_again_keeps_them(secrets):
    before = {path: path.read_bytes() for path in secrets.iterdir()}
    make_secrets(secrets.parent)
    assert {path: path.read_bytes() for path in secrets.iterdir()} == before
