"""What the set-up makes of other systems and GPUs, and how one engine takes the place of another."""

import json
import os
import platform
import sys
from pathlib import Path

import pytest
from qgis.core import QgsProcessingException, QgsProcessingFeedback

WINDOWS, INTEL_MAC = "10.0.26100", "Darwin Kernel Version 24.1.0: root:xnu-11215/RELEASE_X86_64"
APPLE_SILICON = INTEL_MAC.replace("X86_64", "ARM64_T6000")


@pytest.fixture
def engine(plugin, tmp_path, monkeypatch):
    import agriseg.agriseg_qgis.engine.install

    monkeypatch.delenv("AGRISEG_PYTHON")
    monkeypatch.setenv("AGRISEG_HOME", str(tmp_path / "home"))
    return agriseg.agriseg_qgis.engine


@pytest.fixture
def pretend(monkeypatch):
    def system(system, machine, version="", release="", libc_ver=("", "")):
        facts = {
            "system": system,
            "machine": machine,
            "version": version,
            "release": release,
            "libc_ver": libc_ver,
        }
        for name, value in facts.items():
            monkeypatch.setattr(platform, name, lambda *_, value=value: value)

    return system


@pytest.fixture
def nvidia(tmp_path, monkeypatch):
    def answer(text):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{text}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return answer


@pytest.fixture
def set_up(engine, monkeypatch):
    """The set-up with uv's commands only noted, and a self-test that fails on the devices in `failing`."""
    from agriseg.errors import SetupError

    def call(command, *_):
        commands.append(command)
        if "venv" in command:
            python = engine.folders.python_in(Path(command[command.index("--no-project") + 1]))
            python.parent.mkdir(parents=True)
            python.touch()
        return 0

    def self_test(words, *_):
        if words[-1].removeprefix("--device=") in failing:
            raise SetupError("DLL load failed")

    def run(**options):
        engine.install.Installation(run.feedback, **options).run()
        return engine.folders.read_stamp(engine.folders.current_engine())["extras"]

    run.commands, run.failing, run.feedback = commands, failing, _ = [], [], QgsProcessingFeedback()
    engine.folders.home().mkdir()
    monkeypatch.setattr(engine.install, "call", call)
    monkeypatch.setattr(engine.install, "run", self_test)
    monkeypatch.setattr(engine.install.Installation, "_uv", lambda _: "uv")
    return run


def released_engine(engine, *extras):
    python = engine.folders.python_in(engine.folders.home() / "engine")
    python.parent.mkdir(parents=True)
    python.touch()
    (python.parents[1] / "made-from.json").write_text(json.dumps({"pins": "5f2c1d0a9b3e", "extras": extras}))
    return python


@pytest.mark.parametrize(
    ("facts", "build"),
    [
        (("Windows", "AMD64", WINDOWS), "windows-x86_64"),
        (("Windows", "ARM64", WINDOWS), "windows-x86_64"),
        (("Darwin", "arm64", APPLE_SILICON, "23.0.0"), "macos-aarch64"),
        (("Darwin", "x86_64", APPLE_SILICON, "24.1.0"), "macos-aarch64"),
        (("Linux", "x86_64", "", "", ("glibc", "2.28")), "linux-x86_64"),
        (("Linux", "aarch64", "", "", ("glibc", "2.35")), "linux-aarch64"),
    ],
)
def test_a_system_gets_the_python_that_has_wheels(engine, pretend, facts, build):
    pretend(*facts)
    version = (engine.python.ROOT / ".python-version").read_text().strip()
    assert engine.host.python_build() == f"cpython-{version}-{build}"


@pytest.mark.parametrize(
    "facts",
    [
        ("Windows", "x86", WINDOWS),
        ("Windows", "AMD64", "6.3.9600"),
        ("Darwin", "x86_64", INTEL_MAC, "24.1.0"),
        ("Darwin", "arm64", APPLE_SILICON, "22.6.0"),
        ("Linux", "x86_64", "", "", ("glibc", "2.27")),
        ("Linux", "aarch64", "", "", ("glibc", "2.31")),
        ("Linux", "x86_64"),
        ("FreeBSD", "amd64"),
    ],
)
def test_a_system_without_wheels_is_told_before_any_download(engine, pretend, monkeypatch, facts):
    import processing

    pretend(*facts)
    monkeypatch.setattr(engine.install, "call", lambda command, *_: pytest.fail(f"It ran {command}"))
    with pytest.raises(QgsProcessingException, match="not made for this system"):
        processing.run("agriseg:setup", {})


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "no NVIDIA GPU"),
        ("6.1, 581.15, NVIDIA GeForce GTX 1060", "GTX 1060 is too old"),
        ("8.6, 552.22, NVIDIA GeForce RTX 3050", "update it to 580"),
        ("NVIDIA-SMI has failed", "reports no GPU"),
    ],
)
def test_torch_is_not_fetched_for_a_gpu_that_it_cannot_use(set_up, nvidia, answer, cause):
    if answer:
        nvidia(answer)
    assert set_up(gpu=True) == [] and cause in set_up.feedback.textLog()
    assert not any("torch" in word or "gpu" in word for word in set_up.commands[-1] if word.startswith("--"))


def test_gpu_support_is_recorded_and_used_only_if_it_passes_the_self_test(engine, set_up, nvidia):
    nvidia("6.1, 581.15, Quadro P400\n7.5, 581.15, NVIDIA GeForce GTX 1650")
    set_up.failing.append("cuda")
    assert set_up(gpu=True, training=True) == ["train"] and "--torch-backend=cu132" in set_up.commands[-1]
    assert "AGRISEG_NO_GPU" in engine.python.environment(engine.python.interpreter())
    set_up.failing.clear()
    assert set_up(gpu=True) == ["train", "gpu"]
    assert "AGRISEG_NO_GPU" not in engine.python.environment(engine.python.interpreter())


def test_a_released_engine_is_replaced_with_its_options(engine, set_up):
    old = released_engine(engine, "train", "cluster")
    assert set_up() == ["train", "cluster"] and "--torch-backend=cpu" in set_up.commands[-1]
    assert Path(engine.python.interpreter()).exists() and not old.parents[1].exists()


def test_a_failed_set_up_keeps_the_old_engine_and_does_not_ask_for_another(engine, set_up):
    from agriseg.errors import InputError

    old = released_engine(engine)
    set_up.failing.append("cpu")
    with pytest.raises(InputError, match=r"does not start.*DLL load failed") as error:
        set_up()
    assert type(error.value) is InputError and list(engine.folders.home().glob("*engine*")) == [old.parents[1]]
    assert old.exists()


def test_an_old_engine_that_is_locked_does_not_stop_the_new_one(engine, set_up, monkeypatch):
    def locked(*_):
        raise PermissionError("it is open in another program")

    old = released_engine(engine)
    monkeypatch.setattr(Path, "rename", locked)
    set_up()
    assert old.exists() and engine.python.interpreter() != str(old)


def test_an_older_python_is_neither_run_nor_built_on(engine, set_up, monkeypatch):
    from agriseg.errors import SetupError

    with pytest.raises(SetupError, match=r"needs Python 3\.14"):
        engine.run.run(["models"], set_up.feedback, sys.executable)
    set_up(python=sys.executable)
    assert not any(sys.executable in command for command in set_up.commands if "venv" in command)


def test_the_certificates_of_qgis_are_dropped_and_the_users_stay(engine, tmp_path, monkeypatch):
    monkeypatch.setenv("OSGEO4W_ROOT", str(tmp_path / "OSGeo4W"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "OSGeo4W/apps/openssl/certs"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "company.pem"))
    variables = engine.python.environment()
    assert "SSL_CERT_DIR" not in variables and variables["SSL_CERT_FILE"] == os.environ["SSL_CERT_FILE"]
