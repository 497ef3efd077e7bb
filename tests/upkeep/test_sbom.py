"""`archstack sbom`."""

import json

from archstack.stack.records import Source
from tests.publishing import COMMON, HASWELL, Builder
from tests.support import refused, succeeded

RECIPE = """crates = [(name, version), ('serde', '1.0.5')]
exts_list = [('fast', '2', {'crates': [('libc', '0.2.1', 'https://example.org/libc.git', 'main')]})]
dependencies = [('Lib', '1.0')]
"""
FILES = {
    "lib/python3.11/site-packages/ruamel_yaml-0.18.dist-info/METADATA": "Name: ruamel.yaml\nVersion: 0.18\n",
    "lib/python3.11/site-packages/Old-1.egg-info": "Name: Old\nVersion: 1\n",
    "lib/python3.11/site-packages/broken.dist-info/RECORD": "",
    "Matrix/DESCRIPTION": "Package: Matrix\nVersion: 1.7-3\n",
    "Matrix/Meta/package.rds": "",
    "share/DESCRIPTION": "Not a package of R's.",
    "easybuild/App-1.0.eb": RECIPE,
}
VARIABLES = """setenv("EBVERSIONAPP", "1.0")
setenv("EBEXTSLISTAPP", "ruamel.yaml-0.18,Matrix-1.7-3,File::Which-1.27,base")
"""


def bill(stack, *arguments):
    return json.loads(succeeded(stack.archstack("sbom", *arguments)).stdout)


def purls(document):
    return [each["purl"] for each in document["components"]]


def test_every_kind_of_package_is_listed_under_the_modules_that_hold_it(tmp_path, signer):
    stack = Builder(tmp_path, signer)
    sources = [Source("lib-ssl-3.5.1-h7b3_0.conda", "0" * 64, True)]
    lib = stack.install("Lib", subdir=COMMON, sources=sources, prebuilt_by="conda-forge")
    tool = stack.install("Tool", sources=[Source("tool-1.0-src.tar.bz2", "0" * 64, True)])
    app = stack.install("App/1.0-foss-2025a", FILES, needs=[lib, tool], build_only=[tool.module])
    stack.tree(app.tree).module_file(app.module).write_text(VARIABLES)
    stack.install("Tool", subdir=HASWELL)

    document = bill(stack, "app")
    assert sorted(purls(document)) == [
        "pkg:cargo/libc@0.2.1",
        "pkg:cargo/serde@1.0.5",
        "pkg:conda/lib-ssl@3.5.1?build=h7b3_0&channel=conda-forge",
        "pkg:cran/Matrix@1.7-3",
        "pkg:generic/File::Which@1.27",
        "pkg:generic/app@1.0",
        "pkg:generic/base",
        "pkg:generic/lib@1.0",
        "pkg:pypi/old@1",
        "pkg:pypi/ruamel-yaml@0.18",
    ]
    references = {each["bom-ref"] for each in document["components"]}
    reached = {name for each in document["dependencies"] for name in (each["ref"], *each["dependsOn"])}
    assert reached == references
    assert purls(bill(stack)).count("pkg:generic/tool@1.0") == 2
    assert purls(bill(stack, "Tool", "--target=generic")) == ["pkg:generic/tool@1.0"]
    refused(stack.archstack("sbom", "Apq"), "App")
