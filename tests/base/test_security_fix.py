"""A site locks its own build of a base package, and replaces that under real software."""

import json
import re
from pathlib import Path

import pytest

from archstack.model.repository import Repository
from archstack.plumbing.files import remove_tree
from archstack.stack.base import generations_file
from scripts.registries.building import RegistryBuild
from tests.publishing import Place, faults_of, in_clean_namespace
from tests.support import refused, require, succeeded

EARLIER = "3.5.0"
PYTHON, LIBEVENT, CMAKE = (f"{name}-GCCcore-13.3.0" for name in ("Python/3.12.3", "libevent/2.1.12", "CMake/3.29.3"))
# ctypes finds the function through the libraries that the last one has loaded.
VERSION_UNDER = """import ctypes, sys
*_, library = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in sys.argv[1:]]
library.OpenSSL_version.restype = ctypes.c_char_p
print(library.OpenSSL_version(0))"""
ASKING = f"""module load {PYTHON} {LIBEVENT} {CMAKE}
python -c 'import ssl; print(ssl.OPENSSL_VERSION)'
python -I -c '{VERSION_UNDER}' $EBROOTLIBEVENT/lib/libevent_{{core,openssl}}.so
python -I -c '{VERSION_UNDER}' $EBROOTCMAKE/conda/lib/libcurl.so.4"""


@pytest.fixture
def repo(tmp_path):
    (folder := tmp_path / "repo").mkdir()
    (folder / "archstack.toml").write_text("format = 1\n")
    return folder


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "Name a module"),
        (["OpenSLL"], "Did you mean 'OpenSSL'"),
        (["--generation=1999z"], "no generation '1999z'"),
        (["OpenSSL", "--version=3.5.0"], "--version is for one module"),
        (["OpenSSL/3", "--version=3.99"], "conda-forge has no openssl==3.99"),
    ],
)
def test_what_cannot_be_locked_is_refused(stack, repo, arguments, phrase):
    refused(stack.archstack("site lock-base", *arguments, "--repo", repo), phrase)
    assert [path.name for path in repo.iterdir()] == ["archstack.toml"]


@pytest.mark.thorough
def test_a_site_locks_another_generation(stack, repo):
    succeeded(stack.archstack("site lock-base", "--generation=2022b", "--repo", repo))
    assert json.loads(generations_file(Repository(repo)).read_text())["generations"] == {"2022b": "12.2.0"}
    jobs = stack.build_report("base-2022b", "LZO", "--repo", repo, "--dry-run").values()
    assert {job["module"] for job in jobs if not job["prebuilt_by"]} == {"GCC/12.2.0", "LZO/2.10-GCCcore-12.2.0"}


@pytest.mark.thorough
def test_one_build_of_openssl_reaches_python_libevent_and_cmake(stack, repo, signer, downloads, tmp_path):
    require("apt-get")
    place = Place(str(tmp_path / "published"), stack.root, tmp_path / "published", signer)

    def published_versions(name):
        packing = ["--target=generic", "--key", signer.key, "--out", tmp_path / name, "--repo", repo]
        succeeded(place.publish(*succeeded(stack.archstack("pack", *packing)).stdout.split(), "--prefix", stack.root))
        output = succeeded(in_clean_namespace(place, f"source {stack.root}/latest/init/bash\n{ASKING}"))
        assert output.stderr == ""
        return re.findall(r"OpenSSL (\S+)", output.stdout)

    locking = ["site lock-base", "OpenSSL/3", "--repo", repo]
    recipe = Path(succeeded(stack.archstack(*locking, f"--version={EARLIER}")).stdout.strip())
    recipes = [f"{module.replace('/', '-')}.eb" for module in (PYTHON, LIBEVENT, CMAKE)]
    builder = RegistryBuild(stack.layout, downloads)
    builder.obtain(*recipes)
    sources = {"EASYBUILD_SOURCEPATH": builder.environment["EASYBUILD_SOURCEPATH"]}
    stack.build(*recipes, "--repo", repo, env=sources)
    assert published_versions("first") == [EARLIER] * 3

    succeeded(stack.archstack(*locking))
    (latest,) = re.findall(r"'openssl-([\d.]+)-", recipe.read_text())
    jobs = stack.build_report("--accept-replacement", "OpenSSL/3", "--repo", repo, env=sources).values()
    assert [job["module"] for job in jobs if job["result"] == "built"] == ["OpenSSL/3"]
    assert {PYTHON, LIBEVENT, CMAKE} <= {job["module"] for job in jobs if job["result"] == "checked"}
    assert latest != EARLIER
    assert published_versions("second") == [latest] * 3
    assert faults_of(place.seen) == []

    # OpenSSL 3.0 lacks functions that its dependants have been compiled against.
    succeeded(stack.archstack(*locking, "--version=3.0.8"))
    result = stack.archstack("build", "--accept-replacement", "OpenSSL/3", "--repo", repo, env=sources)
    assert re.search(r"no longer has \w+@OPENSSL_3\.\d", result.stderr), result.stderr
    assert stack.run("openssl version", modules=["OpenSSL/3"]).stdout.split()[1] == latest
    remove_tree(stack.root)
