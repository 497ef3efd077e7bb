"""What the release really builds, packs, publishes and stores opens whole, and has nothing to rebuild."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from easybuild.tools.version import VERSION

from archstack.build.lookup import default_easystacks, requests_for
from archstack.build.resolution import resolve
from archstack.model import resources
from archstack.model.adaptations import setting_for
from archstack.model.targets import CPUS
from archstack.stack.digests import digests_of
from archstack.stack.keys import SOFTWARE_EPOCHS
from archstack.stack.layout import Stack
from tests.binaries import mirror
from tests.publishing import Place, contents, in_clean_namespace
from tests.pull_requests import write_config
from tests.pull_requests.mock_github import TOKEN
from tests.released import COMMITS, Release
from tests.support import (
    REPO,
    InstalledStack,
    archstack,
    git,
    newer_easybuild,
    refused,
    require,
    succeeded,
    wait_for,
    write_recipe,
)

HASWELL = "x86_64/intel/haswell"
# The release's sc22 has this variant of LULESH.jl, where today's has the one on MPICH.
# Its comprex needs SciPy-bundle.
RELEASED_SOFTWARE = [*default_easystacks(), "LULESH.jl-0.1.0-gompi-2023a-sc22.eb", "SciPy-bundle-2023.07-gfbf-2023a.eb"]


def really_changed(release, stack):
    """The modules of which a recipe, a source or an easyblock says something else than the release's did."""

    def in_release(path):
        is_ours = Path(path).is_relative_to(REPO) and not resources.came_with_easybuild(Path(path))
        return str(release.folder / Path(path).relative_to(REPO)) if is_ours else path

    names = [request.easyconfig for name in RELEASED_SOFTWARE for request in requests_for(name)]
    changed = set()
    for module, recipe in resolve(Stack(stack.root, base="source"), names, ()).recipes.items():
        earlier = digests_of({group: list(map(in_release, paths)) for group, paths in recipe.input_files.items()})
        if changed.intersection(recipe.dependencies) or earlier.of_build != recipe.digests.of_build:
            changed.add(module)
    return changed


# The release's own planner writes each record as its build would. Building them all would take days.
WRITE_RECORDS = """import dataclasses, json, pathlib, sys
from archstack.build.easystack import Request
from archstack.build.plan import plan
from archstack.model.targets import parse_target
from archstack.stack.layout import Stack
from archstack.stack.records import Record
root, *names = sys.argv[1:]
stack = Stack(pathlib.Path(root), **({"base": "source"} if hasattr(Stack, "base") else {}))
targets = map(parse_target, ["haswell/cc80", "zen3/gfx90a", "x86_64/generic"])
for job in plan(stack, list(map(Request, names)), list(targets)).jobs:
    record = Record(job.recipe.module, job.tree.subdir, job.inputs, "tested")
    if hasattr(record, "own_digests"):
        record = dataclasses.replace(record, own_digests=job.recipe.own_digests)
    record.save(job.tree)
    job.tree.module_file(record.module).parent.mkdir(parents=True, exist_ok=True)
    job.tree.module_file(record.module).write_text("-- Built with EasyBuild version " + VERSION)
    job.tree.record_file(record.module).with_name("as-built.eb").write_bytes(pathlib.Path(job.recipe.path).read_bytes())
"""


def test_of_the_shipped_software_only_what_has_really_changed_is_stale(release, stack):
    names = {request.easyconfig for name in RELEASED_SOFTWARE for request in requests_for(name)}
    names = sorted(
        name
        for name in names
        if not any(REPO.glob(f"easyconfigs/*/*/{name}")) or any(release.folder.glob(f"easyconfigs/*/*/{name}"))
    )
    script = WRITE_RECORDS.replace("VERSION", repr(str(VERSION)))
    if not release.has_base:
        script = re.sub(r"archstack\.(model|stack)\.", "archstack.", script)
    release.python("-c", script, stack.root, *names)
    arguments = [*names, "--target=haswell/cc80,zen3/gfx90a,x86_64/generic", "--base=source", "--dry-run", "--json"]
    jobs = json.loads(succeeded(stack.archstack("build", *arguments)).stdout)["jobs"]
    current = {job["module"] for job in jobs if job["result"] == "current"}
    assert {"OpenBLAS/0.3.23-GCC-12.3.0", "GCCcore/12.3.0", "OpenMPI/4.1.5-GCC-12.3.0"} <= current
    assert {job["module"] for job in jobs if job["reason"]} == really_changed(release, stack) & {
        job["module"] for job in jobs
    }


def test_the_settings_that_the_first_epoch_stands_for_are_unchanged():
    first = json.loads(git(REPO, "show", f"{COMMITS[1]}:archstack/model/first_adaptations.json"))
    for software, settings in first.items():
        for cpu in CPUS:
            if setting := settings.get(cpu.path) or settings.get(cpu.family) or settings.get("*"):
                assert setting_for(software, cpu) == setting or SOFTWARE_EPOCHS.get(software, 1) > 1


@pytest.fixture(scope="module")
def old_site(release, signer, tmp_path_factory):
    """A site's recipes, on a GCCcore of its own, as the release built and packed them."""
    require("gcc")
    folder = tmp_path_factory.mktemp("old-site")
    stack = InstalledStack(folder / "root")
    # It stands in for a bootstrapped compiler: the host's is used.
    write_recipe(folder, "GCCcore", version="12.3.0")
    (folder / "main.c").write_text('#include <stdio.h>\nint main(void) { puts("from the release"); }\n')
    body = f"""sources = ['main.c']
checksums = ['{hashlib.sha256((folder / "main.c").read_bytes()).hexdigest()}']
install_cmd = 'mkdir %(installdir)s/bin && $CC $CFLAGS main.c -o %(installdir)s/bin/app'
sanity_check_paths = {{'files': ['bin/app'], 'dirs': []}}"""
    recipe = write_recipe(folder, "App", body, "Binary", "{'name': 'GCCcore', 'version': '12.3.0'}", "-GCCcore-12.3.0")
    succeeded(InstalledStack(folder / "other").archstack("sources fetch", "Lmod"))
    release.archstack("build", recipe, "--target=haswell", "--root", stack.root, *release.on_source_base)
    release.archstack("pack", "--target=haswell", "--key", signer.key, "--out", folder / "out", "--root", stack.root)
    return stack, recipe, sorted(folder.glob("out/*.tar.zst"))


def test_an_installed_stack_has_nothing_to_rebuild_and_keeps_its_base(old_site):
    stack, recipe, _ = old_site
    before = contents(stack.tree(HASWELL).software)
    assert {job["result"] for job in stack.build_report(recipe, "--target=haswell").values()} == {"current"}
    assert contents(stack.tree(HASWELL).software) == before
    cells = json.loads(succeeded(stack.archstack("status", recipe, "--target=haswell", "--json")).stdout)["cells"]
    assert {(cell["state"], cell["outdated"]) for cell in cells} == {("tested", None)}
    # Its program needs this host's glibc, which was no fault when it was built.
    succeeded(stack.archstack("audit", "--target=haswell"))
    assert stack.run("app", modules=["App"], target="intel/haswell").stdout == "from the release\n"
    assert stack.build_report("zlib", "--dry-run")["GCCcore", "x86_64/common"]["prebuilt_by"] is None
    refused(stack.archstack("build", "zlib", "--base=prebuilt"), "holds a bootstrapped GCC", "another root")


def test_a_newer_easybuild_rebuilds_nothing_of_it_either(old_site, tmp_path):
    stack, recipe, _ = old_site
    jobs = stack.build_report(recipe, "--target=haswell", "--dry-run", env=newer_easybuild(tmp_path)).values()
    assert {job["result"] for job in jobs} == {"current"}
    assert all("built with EasyBuild 5." in job["outdated"] for job in jobs)


def test_a_comment_or_a_forced_rebuild_makes_none_of_it_stale(release, stack, tmp_path):
    (tmp_path / "own.py").write_text(
        "from easybuild.easyblocks.generic.bundle import Bundle\nclass Own(Bundle): pass\n"
    )
    lib, app = (
        write_recipe(tmp_path, "Lib", easyblock="Own"),
        write_recipe(tmp_path, "App", "dependencies = [('Lib', '1.0')]"),
    )
    # The first release replaced its own easyblocks with those of this option.
    easyblocks = f"{tmp_path}/own.py" + (
        "" if release.has_base else f",{release.folder}/easyblocks/*.py,{release.folder}/easyblocks/generic/*.py"
    )
    listed = [{each.name: {"options": {"include-easyblocks": easyblocks}}} for each in (lib, app)]
    (easystack := tmp_path / "site.yml").write_text(json.dumps({"easyconfigs": listed}))
    release.archstack("build", easystack, "--root", stack.root)
    for path in (lib, app, tmp_path / "own.py"):
        path.write_text(f"# A comment.\n{path.read_text()}")
    assert {job["result"] for job in stack.build_report(easystack).values()} == {"current"}
    (tmp_path / "lib.yml").write_text(json.dumps({"easyconfigs": listed[:1]}))
    stack.build(tmp_path / "lib.yml", "--rebuild")
    app.write_text(f"{app.read_text()}sanity_check_paths = {{'files': [], 'dirs': ['.']}}\n")
    assert [job["result"] for job in stack.build_report(easystack).values()] == ["current", "checked"]
    app.write_text(f"{app.read_text()}modloadmsg = 'Changed'\n")
    assert [job["reason"] for job in stack.build_report(easystack, "--dry-run").values()] == [None, "changed: recipe"]


def test_its_mirror_is_pulled_from_and_added_to(release, old_site, signer, tmp_path):
    stack, recipe, tarballs = old_site
    keys = ["--key", signer.key, "--allowed-signers", signer.allowed]
    (release if release.has_base else Release(REPO)).archstack("mirror", "--to", tmp_path / "mirror", *keys, *tarballs)
    stack.build(write_recipe(tmp_path, "Added"))
    packing = ["Added", "--key", signer.key, "--out", tmp_path / "out"]
    succeeded(mirror(tmp_path / "mirror", signer, succeeded(stack.archstack("pack", *packing)).stdout.strip()))
    pulled = InstalledStack(tmp_path / "pulled")
    succeeded(
        pulled.archstack("pull", tmp_path / "mirror", *keys[2:], "--target=haswell", env={"XDG_CACHE_HOME": tmp_path})
    )
    assert pulled.tree("x86_64/common").holds("Added/1.0")
    assert {job["result"] for job in pulled.build_report(recipe, "--target=haswell", "--dry-run").values()} == {
        "current"
    }
    succeeded(pulled.archstack("audit --stack"))


def test_a_stack_without_gcc_moves_to_the_prebuilt_base_and_keeps_what_it_has(release, stack, tmp_path):
    require("make")
    (tmp_path / "Makefile").write_text("all:\n\ttouch made\n")
    body = "sources = [{'filename': 'Makefile', 'extract_cmd': 'cp %s .'}]\nfiles_to_copy = ['made']\n"
    recipe = write_recipe(tmp_path, "App", body + "sanity_check_paths = {'files': ['made'], 'dirs': []}", "MakeCp")
    # A site's own build, under a name that the base has too.
    openssl = write_recipe(tmp_path, "OpenSSL", version="3")
    release.archstack("build", recipe, openssl, "--root", stack.root, *release.on_source_base)
    openssl.unlink()
    jobs = stack.build_report(recipe, "OpenSSL-3.eb", "--dry-run", *(["--base=prebuilt"] if release.has_base else []))
    assert {software: job["result"] for (software, _), job in jobs.items()} == {"App": "current", "OpenSSL": "current"}
    assert (
        stack.build_report("zlib", "--dry-run", *(["--base=prebuilt"] if release.has_base else []))[
            "GCCcore", "x86_64/common"
        ]["prebuilt_by"]
        == "conda-forge"
    )


@pytest.mark.parametrize("publisher", ["release", "this"])
def test_its_tarballs_and_published_stacks_open(release, old_site, signer, tmp_path, publisher):
    stack, _, tarballs = old_site
    place = Place(str(tmp_path / "published"), stack.root, tmp_path / "published", signer)
    prefix = ["--prefix", stack.root]
    (release if publisher == "release" else Release(REPO)).archstack(*place.publish_command(*prefix, *tarballs))
    first = place.contents()

    stack.build(write_recipe(tmp_path, "Later", "modextravars = {'LATER': 'and from today'}"))
    packing = ["Later", "--key", signer.key, "--out", tmp_path / "out"]
    succeeded(place.publish(*prefix, succeeded(stack.archstack("pack", *packing)).stdout.strip()))
    script = f"source {stack.root}/latest/init/bash && module load App Later && app && echo $LATER"
    result = in_clean_namespace(place, script, env={"ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE": HASWELL})
    assert succeeded(result).stdout == "from the release\nand from today\n"

    succeeded(place.rollback("1"))
    assert {path for path in place.contents() if ".lmod" not in path} == {path for path in first if ".lmod" not in path}


def test_the_bot_deploys_what_the_releases_bot_built_and_stored(release, site):
    settings = {"state_folder": "released-state"}
    usual = {"forge": "github", "api_url": site.github.url, "repositories": ["org/stack"], "publish_to": site.place.to}
    config = write_config(site.folder, site.signer, TOKEN, **usual, **settings)
    serving = """import pathlib, sys, time
from bot.config import Config
from bot.context import Context
from bot.engine import Engine
context = Context.open(Config.read(pathlib.Path(sys.argv[1])))
context.forge.client.seconds_between_writes = 0
engine = Engine(context)
engine.round()
print("serving", flush=True)
while True:
    engine.round()
    time.sleep(0.05)"""
    command, pull = [sys.executable, "-P", "-c", serving, config], ("org/stack", 7)
    with subprocess.Popen(
        command, env={**os.environ, "PYTHONPATH": str(release.folder)}, stdout=subprocess.PIPE
    ) as bot:
        try:
            assert bot.stdout.readline() == b"serving\n"
            instant = (release.folder / "tests/pull_requests/instant_archstack.py").read_text()
            site.github.open(*pull, {"archstack/__init__.py": "", "archstack/__main__.py": instant, "recipe.py": ""})
            site.github.push(pull, {"change": ""})
            wait_for(lambda: "planned" in "".join(site.github.bot_comments(pull)))
            site.github.comment(pull, "maintainer", "bot: build arch:generic")
            wait_for(lambda: "**passed**" in "".join(site.github.bot_comments(pull)))
        finally:
            bot.kill()

    site.restart(**settings)
    (job,) = site.jobs(pull)
    assert (job.state, [row.module for row in job.result.rows]) == ("passed", ["App/1.0"])
    site.say(job.pull, "bot: deploy arch:generic")
    assert "deployed, revision 2" in site.finish(job.pull)
    assert site.place.tree().module_file("App/1.0").exists()
    assert len(site.jobs(pull)) == 1


@pytest.mark.thorough
def test_the_releases_quick_stack_rebuilds_only_the_changed_recipes(release, stack):
    # Its recipes pin other packages than today's, and all come from registries.
    fetching = ["sources", "fetch", "quick", "--root", stack.root.with_name("other")]
    succeeded(archstack(*fetching, env={"PYTHONPATH": release.folder}))
    release.archstack("build", "quick", "--root", stack.root)
    jobs = stack.build_report("quick").values()
    assert {job["module"] for job in jobs if job["result"] == "built"} <= really_changed(release, stack)
    assert "Verification PASSED" in succeeded(stack.run("ser-single-gradient.exe -s 5 -i 20 --verify")).stdout
    shutil.rmtree(stack.root)
