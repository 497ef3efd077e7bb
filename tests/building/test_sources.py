"""Fetching, carrying over and locking sources, with a web server on loopback and real git."""

import hashlib
import json
import re
import select
import shutil
import socket

import pytest

from archstack.stack.records import Record
from tests.building.forge import CHECK
from tests.support import refused, succeeded, write_recipe


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EASYBUILD_SOURCEPATH", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


def test_lock_writes_the_real_checksum_and_the_record_tells_before_from_after(stack, upstream, tmp_path):
    recipe = upstream.recipe(tmp_path)

    def recorded():
        stack.build(recipe)
        (source,) = Record.load(stack.tree("x86_64/common"), "App/1.0").sources
        return source.sha256, source.commit, source.is_locked

    assert "No checksum is recorded for App.tar.gz" in succeeded(stack.archstack("sources fetch", recipe)).stderr
    assert recorded() == (upstream.sha256, upstream.commit, False)
    succeeded(stack.archstack("sources lock", recipe))
    assert f"{{'App.tar.gz': '{upstream.sha256}'}}" in recipe.read_text()
    assert recorded() == (upstream.sha256, upstream.commit, True)


def test_lock_records_the_whole_of_an_abbreviated_commit(stack, upstream, tmp_path):
    short = upstream.commit[:7]
    upstream.archive.with_name(f"{short}.tar.gz").write_bytes(upstream.archive.read_bytes())
    recipe = upstream.recipe(tmp_path)
    recipe.write_text(recipe.read_text().replace(upstream.commit, short))
    succeeded(stack.archstack("sources lock", recipe))
    assert f"source_commit = '{upstream.commit}'" in recipe.read_text()
    stack.build(recipe)


def test_an_archive_of_another_commit_is_neither_kept_nor_locked(stack, upstream, tmp_path, cache):
    recipe = upstream.recipe(tmp_path)
    before = recipe.read_text()
    shutil.copy(upstream.archive.with_name(f"{upstream.later_commit}.tar.gz"), upstream.archive)
    result = stack.archstack("sources lock", recipe)
    assert result.returncode == 1
    assert f"is not an archive of commit {upstream.commit}: it names {upstream.later_commit}" in result.stderr
    assert recipe.read_text() == before
    assert not list(cache.rglob("*.gz"))


def assert_only_base_is_built_after(stack, result, report):
    assert result.stderr.index(report) < result.stderr.index("building Base/1.0")
    assert list(stack.tree("x86_64/common").installed_modules()) == ["Base/1.0"]


def test_every_missing_archive_is_reported_before_anything_is_built(stack, upstream, tmp_path, cache):
    write_recipe(tmp_path, "Base")
    upstream.recipe(tmp_path, "First", extra="dependencies = [('Base', '1.0')]")
    recipe = upstream.recipe(tmp_path, "Second", extra="dependencies = [('First', '1.0')]")
    upstream.archive.unlink()
    result = stack.archstack("build", recipe)
    assert result.returncode == 1
    assert f"tried {upstream.address}/project/archive/{upstream.commit}.tar.gz" in result.stderr
    assert f"put the file in {cache}/f/First" in result.stderr
    assert f"put the file in {cache}/s/Second" in result.stderr
    assert_only_base_is_built_after(stack, result, f"{cache}/s/Second")


def test_a_missing_host_package_is_reported_before_anything_is_built(stack, upstream, tmp_path):
    write_recipe(tmp_path, "Base")
    extra = "dependencies = [('Base', '1.0')]\nosdependencies = [('no-such-dev', 'no-such-devel')]"
    result = stack.archstack("build", upstream.recipe(tmp_path, extra=extra))
    assert result.returncode == 1
    assert "no-such-dev or no-such-devel" in result.stderr
    assert_only_base_is_built_after(stack, result, "no-such-devel")


def test_an_offline_site_builds_from_a_folder_that_was_fetched_elsewhere(stack, upstream, tmp_path):
    recipe, carried = upstream.recipe(tmp_path, checksum=upstream.sha256), tmp_path / "carried"
    succeeded(stack.archstack("sources fetch", recipe, "--to", carried))
    assert list(carried.glob("l/Lmod/lmod-*"))
    offline = {"ARCHSTACK_OFFLINE": "1"}
    result = stack.archstack("build", recipe, env=offline)
    assert result.returncode == 1
    assert f"get it from {upstream.address}" in result.stderr
    succeeded(stack.archstack("sources import", carried, recipe))
    stack.build(recipe, env=offline)
    assert (stack.tree("x86_64/common").software / "App/1.0/data").read_text() == "one"


@pytest.mark.thorough
def test_import_takes_a_browsers_file_name_and_refuses_wrong_content(stack, upstream, tmp_path, cache):
    recipe, downloads = upstream.recipe(tmp_path, checksum=upstream.sha256), tmp_path / "Downloads"
    downloads.mkdir()
    saved = downloads / f"project-{upstream.commit}.tar.gz"
    saved.write_text("<html>Not found</html>")
    result = stack.archstack("sources import", downloads, recipe)
    assert result.returncode == 1
    assert upstream.sha256 in result.stderr
    assert saved.exists()
    assert not (cache / "a/App/App.tar.gz").exists()

    shutil.copy(upstream.archive, saved)
    succeeded(stack.archstack("sources import", downloads, recipe))
    assert (cache / "a/App/App.tar.gz").read_bytes() == upstream.archive.read_bytes()
    refused(stack.archstack("sources import", saved), "is not a folder")


def test_a_clone_is_packed_the_same_way_each_time_so_that_it_can_be_locked(stack, upstream, tmp_path, cache):
    clone = {"url": f"file://{upstream.folder}", "repo_name": "project", "commit": upstream.commit}
    body = f"sources = [{{'filename': 'App.tar.xz', 'git_config': {clone}}}]\nchecksums = [{{'App.tar.xz': None}}]"
    recipe = write_recipe(tmp_path, "App", f"{body}\n{CHECK}", "Tarball")
    succeeded(stack.archstack("sources lock", recipe))
    shutil.rmtree(cache)
    (survey,) = json.loads(succeeded(stack.archstack("sources fetch", recipe, "--json")).stdout)["recipes"]
    assert [(file["is_new"], file["is_locked"]) for file in survey["files"]] == [(True, True)]


def test_a_clone_that_fails_is_explained_and_keeps_no_other_source_from_being_fetched(stack, upstream, tmp_path, cache):
    clone = {"url": f"file://{upstream.folder}", "repo_name": "gone", "commit": upstream.commit}
    body = f"sources = [{{'filename': 'Gone.tar.xz', 'git_config': {clone}}}]"
    needing = upstream.recipe(tmp_path)
    needing.write_text(f"{needing.read_text()}\ndependencies = [('Gone', '1.0')]\n")
    result = stack.archstack("sources fetch", write_recipe(tmp_path, "Gone", body, "Tarball"), needing)
    assert result.returncode == 1
    assert "Gone.tar.xz cannot be had." in result.stderr
    assert "does not appear to be a git repository" in result.stderr
    assert (cache / "a/App/App.tar.gz").read_bytes() == upstream.archive.read_bytes()


def test_a_dry_run_does_not_ask_for_config_guess(stack, tmp_path):
    recipe = write_recipe(tmp_path, "App", easyblock="ConfigureMake")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        variables = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{proxy.getsockname()[1]}")
        options = ["--extended-dry-run", "--download-timeout=0.1"]
        assert "config.guess" in succeeded(stack.archstack("eb", recipe, *options, env=variables)).stderr
        assert select.select([proxy], [], [], 0)[0] == []


def test_an_offline_site_does_not_ask_pypi_where_a_package_is(stack, tmp_path):
    recipe = write_recipe(tmp_path, "App", "source_urls = [PYPI_SOURCE]\nsources = [SOURCE_TAR_GZ]", "Tarball")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        variables = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{proxy.getsockname()[1]}")
        variables |= {"ARCHSTACK_OFFLINE": "1", "EASYBUILD_DOWNLOAD_TIMEOUT": "0.1"}
        assert "1 of 1 files are missing" in stack.archstack("sources fetch", recipe, env=variables).stderr
        assert select.select([proxy], [], [], 0)[0] == []


def test_import_knows_an_archive_by_its_checksum_whatever_its_name(stack, upstream, tmp_path, cache):
    extension = f"exts_list = [('part', '2', {{'checksums': ['{hashlib.sha256(b'part').hexdigest()}']}})]"
    recipe = upstream.recipe(tmp_path, checksum=upstream.sha256, extra=extension)
    for folder in ("one", "two"):
        (tmp_path / "carried" / folder).mkdir(parents=True)
    (tmp_path / "carried/App.tar.gz").write_text("the right name, and the wrong content")
    (tmp_path / "carried/one/download (1)").write_text("part")
    shutil.copy(upstream.archive, tmp_path / "carried/two/download (1)")
    succeeded(stack.archstack("sources import", tmp_path / "carried", recipe))
    assert (cache / "a/App/App.tar.gz").read_bytes() == upstream.archive.read_bytes()
    assert (cache / "a/App/extensions/part-2.tar.gz").read_text() == "part"


@pytest.mark.thorough
def test_import_without_names_finds_the_recipe_that_pins_an_archive(stack, tmp_path, cache):
    succeeded(stack.archstack("sources fetch", "Lmod", "--to", tmp_path / "fetched"))
    archive = min(tmp_path.glob("fetched/l/Lmod/*.conda"))
    (tmp_path / "carried").mkdir()
    shutil.copy(archive, tmp_path / "carried/download")
    said = succeeded(stack.archstack("sources import", tmp_path / "carried")).stderr
    # Other prebuilt software pins this package too, and gets a copy of its own.
    assert said.startswith(f"{len(list(cache.rglob(archive.name)))} imported")
    assert (cache / "l/Lmod" / archive.name).read_bytes() == archive.read_bytes()


def test_many_missing_files_of_one_recipe_are_counted_and_not_all_listed(stack, tmp_path):
    recipe = write_recipe(tmp_path, "App", f"sources = {[f'part{number}.tar' for number in range(7)]}", "Tarball")
    result = stack.archstack("sources fetch", recipe, env={"ARCHSTACK_OFFLINE": "1"})
    assert set(re.findall(r"part\d", result.stderr)) == {"part0", "part1", "part2"}
    assert "and 4 more" in result.stderr
    assert "7 of 7 files are missing" in result.stderr


def test_with_its_sources_present_a_build_tries_no_download(stack, tmp_path, cache):
    (cache / "a/App").mkdir(parents=True)
    (cache / "a/App/configure").write_text("#!/bin/sh\n# Generated by GNU Autoconf\nexit 7\n")
    body = "sources = [{'filename': 'configure', 'extract_cmd': 'install %s .'}]"
    recipe = write_recipe(tmp_path, "App", body, "ConfigureMake")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        variables = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{proxy.getsockname()[1]}")
        variables["EASYBUILD_DOWNLOAD_TIMEOUT"] = "0.1"
        (job,) = stack.build_report(recipe, "--base=source", env=variables).values()
        assert job["failure"]["step"] == "configure"
        assert select.select([proxy], [], [], 0)[0] == []


@pytest.mark.thorough
def test_downloads_take_one_line_unless_their_addresses_are_asked_for(stack, upstream, tmp_path, cache):
    recipes = [upstream.recipe(tmp_path, name, upstream.sha256) for name in ("First", "Second")]
    output = stack.build(*recipes).stderr
    assert re.fullmatch(r"downloading sources \.+ 2 files, 0 MB", output.splitlines()[1])
    assert upstream.address not in output
    shutil.rmtree(cache)
    assert stack.build(*recipes, "--rebuild", "--verbose").stderr.count(f"fetching {upstream.address}") == 2
