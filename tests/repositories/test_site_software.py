"""Builds on a site's external modules, with the host's own compiler."""

import hashlib
import json

from archstack.stack.records import HOST_COMPILER, Record
from tests.publishing import manifest_of
from tests.support import require, succeeded, write_external_library

GENERIC = "x86_64/generic"
ON_HOST = {"toolchain": "{'name': 'GCCcore', 'version': 'system'}", "suffix": "-GCCcore-system", "easyblock": "Binary"}
SOURCE = '#include <iostream>\nextern "C" int answer();\nint main() { std::cout << answer() << "\\n"; }\n'


def program(repo, name, dependency, flags=""):
    repo.write(f"easyconfigs/{name[0].lower()}/{name}/main.cpp", SOURCE)
    body = f"""sources = ['main.cpp']
checksums = ['{hashlib.sha256(SOURCE.encode()).hexdigest()}']
dependencies = [{dependency}]
install_cmd = 'mkdir %(installdir)s/bin && $CXX $CXXFLAGS main.cpp {flags} -lanswer -o %(installdir)s/bin/{name}'
sanity_check_paths = {{'files': ['bin/{name}'], 'dirs': []}}
sanity_check_commands = ['{name}']"""
    return repo.recipe(name, body, **ON_HOST).name


def test_a_program_is_built_audited_and_packed_as_one_for_this_site(repo, stack, signer, tmp_path):
    require("g++")
    modules = write_external_library(tmp_path / "apps")
    first = program(repo, "First", "('answer/1.0', EXTERNAL_MODULE)")
    undeclared = repo.archstack("build", first, "--target=generic", "--dry-run")
    assert "found no external module answer/1.0. Add its folder to external_modules" in undeclared.stderr

    repo.configure(f'external_modules = ["{modules}"]', 'targets = ["generic"]')
    repo.build(program(repo, "Second", "('First', '1.0')"))
    record = Record.load(stack.tree(GENERIC), "Second/1.0-GCCcore-system")
    assert (record.audit, record.site_parts, record.glibc_floor) == ("passed", ["answer/1.0", HOST_COMPILER], None)
    assert "-march=x86-64" in record.inputs["flags"]
    script = (
        "env -u LD_LIBRARY_PATH Second; module unload Second; echo $LOADEDMODULES; echo $MODULEPATH | grep -c /apps/"
    )
    assert stack.run(script, modules=["Second"], target="generic").stdout == "42\n\n0\n"
    assert repo.planned("Second") == {}
    succeeded(repo.archstack("audit", "--target=generic"))

    packed = succeeded(
        repo.archstack("pack", "First", "--target=generic", "--key", signer.key, "--out", tmp_path / "out")
    )
    assert f"works only at this site, because it is built on answer/1.0, {HOST_COMPILER}" in packed.stderr
    (unit,) = manifest_of(next(tmp_path.glob("out/*.zst"))).units
    assert unit.results["site_parts"] == record.site_parts

    elsewhere = write_external_library(tmp_path / "undeclared").parent / "answer/lib"
    stray = program(repo, "Stray", "('First', '1.0')", f"-L{elsewhere}")
    result = repo.archstack("build", stray, "--json", env={"ARCHSTACK_BUILD_FOLDERS": elsewhere})
    *_, job = json.loads(result.stdout)["jobs"]
    assert job["failure"]["step"] == "audit"
    assert str(elsewhere) in "".join(job["failure"]["lines"])
