import re
import sqlite3
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from archstack.errors import InputError
from bot.config import Config
from bot.store import Store
from tests.pull_requests import write_config
from tests.support import REPO, archstack, refused

EXAMPLE = (REPO / "bot/bot.example.yml").read_text()


@pytest.fixture
def read(tmp_path):
    for name in ("token", "webhook-secret", "key", "allowed_signers"):
        (tmp_path / name).touch()

    def reading(text):
        (tmp_path / "bot.yml").write_bytes(text.encode())
        return Config.read(tmp_path / "bot.yml")

    return reading


def test_the_example_shows_every_setting_and_its_default(read):
    uncommented = re.sub(r"(?m)^# (\w+:)", r"\1", EXAMPLE)
    assert set(re.findall(r"(?m)^(\w+):", uncommented)) == {"format", *(each.name for each in fields(Config))}
    assert read(uncommented) == read(EXAMPLE)
    assert read(EXAMPLE).listen.startswith("127.0.0.1:")
    assert not any(read(EXAMPLE).permits("anyone", action) for action in ("command", "build", "deploy"))


def test_the_file_may_come_from_windows(read):
    saved = "\ufeff" + EXAMPLE.replace("zen3", "ZEN3").replace("forge: github", "forge: GitHub").replace(
        "\n", "  \r\n\r\n"
    )
    assert read(saved) == read(EXAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("build_permission:", "build_permissions:", "line 17: unknown key 'build_permissions'. Did you mean"),
        ("zen3]", "zen9]", "line 22: Unknown target 'zen9'"),
        ("format: 1", "format: 2", "Upgrade"),
        ("token_file: token", "token_file: absent", "No such file"),
        ("token_file: token", "", "give either token_file"),
        ("easystacks: [quick]", "", "easystacks must be given"),
        ("# local_jobs: 1", "local_jobs: 0", "local_jobs is '0'. It must be greater than or equal to 1"),
        ("# sandbox_folders: []", "sandbox_folders: [.]", "which pull requests can read"),
        ("state_folder: state", f"state_folder: {sys.prefix}/state", "which pull requests can read"),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(read, old, new, phrase):
    with pytest.raises(InputError, match=re.escape(phrase)):
        read(EXAMPLE.replace(old, new))


def test_a_database_that_is_later_or_damaged_is_left_as_it_is(tmp_path):
    Store(tmp_path)
    sqlite3.connect(tmp_path / "bot.sqlite").execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="Upgrade archstack"):
        Store(tmp_path)
    (damaged := tmp_path / "damaged").mkdir()
    (damaged / "bot.sqlite").write_text("no database" * 100)
    with pytest.raises(InputError, match="restore it from a backup"):
        Store(damaged)
    assert (damaged / "bot.sqlite").read_text() == "no database" * 100


def test_the_bot_may_not_command_itself(site):
    site.restart(deploy_permission=["StackBot"])
    refused(archstack("bot", "poll", "--once", "--config", site.config_file), "is the bot itself")


def test_the_service_unit_starts_a_command_that_exists(tmp_path, signer):
    _, *arguments = re.findall(r"(?m)^ExecStart=(.*)", (REPO / "bot/archstack-bot.service").read_text())[0].split()
    settings = {"forge": "gitea", "api_url": "http://127.0.0.1", "repositories": ["a/b"], "publish_to": "stack"}
    config = write_config(tmp_path, signer, "token", webhook_secret_file=None, **settings)
    assert Path(arguments.pop()).name == "bot.yml"
    refused(archstack(*arguments, config), "needs webhook_secret_file")
