"""What a change to a recipe's or an easyblock's text does to the digests of its build and of its checks."""

import ast

import pytest

from archstack.stack.digests import meaning_of
from tests.support import REPO

RECIPE = """\
name = 'App'
local_program = 'app'
local_answer = 42
configopts = f'--name={local_program!r:>10} ' + "-x"
exts_list = [('extra', '1', {'patches': ['a.patch'], 'sanity_check_commands': ['extra']})]
sanity_check_commands = [f'{local_program} | grep {local_answer}']
"""
EASYBLOCK = '''\
"""Build App."""
import os
import shlex
from pathlib import Path

from archstack.eb import placement
from easybuild.easyblocks.generic.configuremake import ConfigureMake

CHECKS = Path(__file__).with_suffix(".d")
LEVEL = "-O2"


class EB_App(ConfigureMake):
    def build_step(self):
        os.environ["CFLAGS"] = LEVEL + placement.flags() + self._both()

    def sanity_check_step(self):
        super().sanity_check_step(custom_commands=[shlex.join([self._command(), LEVEL, self._both(), CHECKS])])

    def _command(self):
        return "first"

    def _both(self):
        return "second"
'''
NOTHING, BUILD, CHECKS = (False, False), (True, False), (False, True)


def effect(folder, text, old, new):
    """Return whether the edit changes the digest of the build, and whether that of the checks."""
    assert old in text
    digests = []
    for each in (text, text.replace(old, new)):
        (folder / "app.py").write_bytes(each.encode())
        digests.append(meaning_of([str(folder / "app.py")]))
    return tuple(before != after for before, after in zip(*digests, strict=True))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("name = 'App'", '# A comment.\n\nname = (  # and another\n    "A" u"pp"\n)', NOTHING),
        ("name = 'App'", '\ufeff"""About it."""\nname = \'App\'', NOTHING),
        ("\n", "  \r\n", NOTHING),
        ("42", "0x2a", NOTHING),
        ("'App'", "'app'", BUILD),
        ("'app'", "'other'", BUILD),
        (">10", ">11", BUILD),
        ("a.patch", "b.patch", BUILD),
        ("\nsanity", "\nsources = ['a.tar']\nsanity", BUILD),
        ("\nsanity", "\nlocal_same = exts_list\nlocal_same += ['more']\nsanity", BUILD),
        ("name = 'App'", "name = 'App", (True, True)),
        ("42", "43", CHECKS),
        ("grep", "grep -x", CHECKS),
        ("['extra']", "['extra --version']", CHECKS),
        ("answer}']\n", "answer}']\nsanity_check_commands += ['true']\n", CHECKS),
        ("answer}']\n", "answer}']\nsanity_check_commands.append('true')\n", CHECKS),
        ("\nsanity", "\nsanity_check_paths = {'files': ['a'], 'dirs': []}\nsanity", CHECKS),
    ],
)
def test_an_edit_to_a_recipe(tmp_path, old, new, expected):
    assert effect(tmp_path, RECIPE, old, new) == expected


def test_a_check_that_the_build_reads_is_part_of_the_build(tmp_path):
    text = "sanity_check_paths = {'files': ['a']}\nfiles_to_copy = sanity_check_paths['files']\n"
    assert effect(tmp_path, text, "'a'", "'b'") == BUILD


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Build App.", "Compile it.", NOTHING),
        ("build_step(self):\n", 'build_step(self):\n        """Why."""\n', NOTHING),
        ("import os\nimport shlex\n", "import shlex, os\n", NOTHING),
        ("archstack.eb import", "archstack.stack.elsewhere import", NOTHING),
        ("generic.configuremake import", "generic.cmakemake import", BUILD),
        ("import os\n", "import os\nimport patch_everything\n", BUILD),
        ("import os\n", "try:\n    import os\nexcept ImportError:\n    pass\n", BUILD),
        ("-O2", "-O3", BUILD),
        ("second", "third", BUILD),
        ("def build_step", "def install_step", BUILD),
        ("first", "other", CHECKS),
        ("custom_commands", "custom_paths", CHECKS),
        ("import shlex", "import subprocess as shlex", CHECKS),
    ],
)
def test_an_edit_to_an_easyblock(tmp_path, old, new, expected):
    assert effect(tmp_path, EASYBLOCK, old, new) == expected


def test_an_import_may_move_into_a_function(tmp_path):
    moved = EASYBLOCK.replace("import os\n", "").replace("        os.env", "        import os\n\n        os.env")
    assert effect(tmp_path, EASYBLOCK, EASYBLOCK, moved) == NOTHING


@pytest.mark.parametrize(("text", "expected"), [(EASYBLOCK, CHECKS), (EASYBLOCK.replace("= LEVEL", "= CHECKS"), BUILD)])
def test_an_easyblocks_folder_belongs_to_whoever_uses_it(tmp_path, text, expected):
    (tmp_path / "app.py").write_text(text)
    (tmp_path / "app.d").mkdir()
    digests = []
    for content in ("one", "two"):
        (tmp_path / "app.d/program.c").write_text(content)
        digests.append(meaning_of([str(tmp_path / "app.d"), str(tmp_path / "app.py")]))
    assert tuple(before != after for before, after in zip(*digests, strict=True)) == expected


def test_every_recipe_and_easyblock_means_the_same_when_python_writes_it_out_again(tmp_path):
    paths = [*REPO.glob("easyconfigs/*/*/*.eb"), *REPO.glob("easyblocks/*.py"), *REPO.glob("easyblocks/generic/*.py")]
    for path in paths:
        (tmp_path / path.name).write_text(ast.unparse(ast.parse(path.read_text())))
        assert meaning_of([str(tmp_path / path.name)]) == meaning_of([str(path)]), path
    assert len({meaning_of([str(path)]) for path in paths}) == len(paths) > 80


def test_the_digests_are_the_same_under_every_python_and_release(tmp_path):
    """A change to these rebuilds every stack, and needs a new key scheme."""
    (tmp_path / "app.py").write_text(RECIPE + EASYBLOCK)
    assert [each[:16] for each in meaning_of([str(tmp_path / "app.py")])] == ["311271ca87a28f11", "800669170afdc580"]
