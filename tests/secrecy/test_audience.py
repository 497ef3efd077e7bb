"""Who may have a piece of software, and where it can go."""

import ast
import inspect
import json
from pathlib import Path

import pytest
from easybuild.easyblocks.generic import intelbase

from archstack.model import resources
from archstack.model.audience import LICENSED_BY_EASYBLOCK, RecipeText
from archstack.model.repository import own_easyconfigs
from archstack.publishing.manifest import metadata_of
from tests.binaries import mirror
from tests.publishing import GENERIC, manifest_of
from tests.support import archstack, refused, require, run, succeeded, write_recipe

ADDRESS = "source_urls = ['https://example.invalid']\n"


def audience(recipe):
    restriction = RecipeText(recipe).restriction()
    return restriction.audience if restriction else "anyone"


def packed(builder, *arguments):
    """Map each packed module to its audience."""
    tarballs = json.loads(succeeded(builder.pack("--json", *arguments)).stdout)["tarballs"]
    builds = (unit.build for path in tarballs for unit in manifest_of(Path(path)).units)
    return {build.place.module: build.audience for build in builds if build.place.tree != "init"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{ADDRESS}sources = [SOURCE_TAR_GZ]", "anyone"),
        ("sources = ['beside-%(version)s.c']", "anyone"),
        ("sources = [{'filename': 'a.tgz', 'git_config': {}}]", "anyone"),
        ("sources = ['nowhere.tar.gz']", "site"),
        ("sources = ['nowhere.tar.gz']\npublishable = True", "anyone"),
        (f"{ADDRESS}download_instructions = 'Ask.'", "site"),
        ("license_server = 'licences.invalid'", "site"),
        ("import os\nlicense_file = os.getenv('LICENCE')", "site"),
        ("if ARCH == 'x86_64':\n    key = 'a'", "site"),
        ("accept_eula = True", "site"),
        ("spdx_license = 'LicenseRef-Proprietary'", "site"),
        ("spdx_license = 'NONE'", "site"),
        ("software_license = 'LicenseVeryRestrictive'", "site"),
        ("publishable = False", "site"),
        ("group = 'vasp'\npublishable = True", "group:vasp"),
        ("group = ('vasp', 'Ask the admin.')", "group:vasp"),
        ("group = = 1", "site"),
    ],
)
def test_a_recipe_gives_its_software_an_audience(tmp_path, body, expected):
    (tmp_path / "beside-1.0.c").touch()
    assert audience(write_recipe(tmp_path, "App", body, "Tarball")) == expected


def test_easybuilds_licensed_software_is_restricted_and_its_free_software_is_not():
    top = resources.easybuilds_recipe_folders()[0]

    def audiences(name):
        return {audience(path) for path in top.glob(f"{name[0].lower()}/{name}/*.eb")}

    for name in ("VASP", "Gaussian", "MATLAB", "cuDNN", "CUDA", "ORCA", "ANSYS", "intel-compilers", "impi"):
        assert audiences(name) == {"site"}, name
    for name in ("GROMACS", "OpenMPI", "Python", "SciPy-bundle", "HDF5", "foss", "GCCcore", "R"):
        assert audiences(name) == {"anyone"}, name


def test_every_easyblock_that_asks_for_a_licences_acceptance_is_known():
    asking = set()
    for path in Path(inspect.getfile(intelbase)).parents[1].rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            is_softwares = isinstance(node, ast.ClassDef) and node.name.startswith("EB_")
            if is_softwares and any(
                word in ast.unparse(node) for word in ("check_accepted_eula", "IntelBase", "NvidiaBase")
            ):
                asking.add(node.name.removeprefix("EB_").replace("_minus_", "-"))
    assert "cuDNN" in asking
    # Its easyblock also serves the versions from before it became free software.
    assert asking - {"tbb"} <= LICENSED_BY_EASYBLOCK


def test_of_our_own_recipes_only_comprex_is_restricted():
    recipes = [*own_easyconfigs(), *resources.BASE.glob("*/*/*.eb")]
    assert {path.parent.name for path in recipes if audience(path) != "anyone"} == {"ComprEx"}


def test_software_has_the_audience_of_what_it_was_built_with_even_once_that_is_gone(builder):
    tool = builder.install("Tool", restrictions={"Tool/1.0": ["group:staff", "its recipe names that group"]})
    builder.install("App", needs=[tool], restrictions=tool.restrictions, build_only=["Tool/1.0"])
    # As an earlier release recorded it.
    builder.install("Old", needs=[tool], build_only=["Tool/1.0"])
    builder.install("Open")
    succeeded(builder.archstack("remove", "Tool", "--yes"))
    assert packed(builder) == {"Open/1.0": "anyone"}
    assert packed(builder, "--for-site") == {"App/1.0": "group:staff", "Old/1.0": "site", "Open/1.0": "anyone"}


def test_todays_recipe_counts_too_and_the_site_has_the_last_word(builder, repo):
    builder.install("App", needs=[builder.install("Lib", restrictions={})], restrictions={})
    builder.install("Own", restrictions={})
    repo.recipe("Lib", "license_server = 'licences.invalid'")
    assert packed(builder, "--repo", repo.folder) == {"Own/1.0": "anyone"}
    repo.configure("[audiences]", 'Lib = "anyone"', '"Own/1.0" = "site"')
    assert packed(builder, "--repo", repo.folder) == {"App/1.0": "anyone", "Lib/1.0": "anyone"}
    assert "Own/1.0" not in packed(builder)
    repo.configure("[audiences]", 'Lib = "everyone"')
    refused(builder.pack("--repo", repo.folder), "is no audience")


def test_a_mirror_and_a_repository_take_the_sites_software_only_if_closed_and_never_a_groups(builder, repository):
    succeeded(builder.archstack("init"))
    init = builder.tarball()
    tarballs = {}
    for name, wanted in {"Site": "site", "Group": "group:staff"}.items():
        builder.install(name, restrictions={f"{name}/1.0": [wanted, "it is licensed"]})
        path = Path(succeeded(builder.pack(name, "--for-site")).stdout.strip())
        assert path.stat().st_mode & 0o077 == 0
        assert json.loads(metadata_of(path).read_text())["format"] == 3
        tarballs[name] = builder.for_prefix(path)
    folder = builder.out.with_name("www")
    for publish in (repository.publish, lambda *arguments: mirror(folder, builder.signer, *arguments)):
        assert "only for this site" in publish(init, tarballs["Site"]).stderr
        assert "only for the group staff" in publish(init, tarballs["Group"], "--closed-to-outsiders").stderr
        assert "Site/1.0" in succeeded(publish(init, tarballs["Site"], "--closed-to-outsiders")).stdout


def test_an_image_holds_the_sites_software_only_if_it_is_closed(builder, directory, tmp_path):
    builder.install("Site", restrictions={"Site/1.0": ["site", "it is licensed"]})
    restricted = builder.for_prefix(Path(succeeded(builder.pack("Site", "--for-site")).stdout.strip()))
    succeeded(directory.publish(builder.tarball(), builder.tarball(builder.install("Open")), restricted))
    for options, expected in {(): False, ("--closed-to-outsiders",): True}.items():
        succeeded(archstack("export", tmp_path / "a.sqfs", "--root", directory.to, "--target", GENERIC, *options))
        names = succeeded(run([require("unsquashfs"), "-l", tmp_path / "a.sqfs"])).stdout
        assert ("Open/1.0/bin/tool" in names, "Site/1.0" in names) == (True, expected)
