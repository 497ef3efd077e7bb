"""Any of EasyBuild's recipes, by the name of its software."""

import re

import pytest

from archstack.build.lookup import generation_of, requests_for
from archstack.errors import InputError
from archstack.plumbing.files import write_atomically
from tests.support import refused, succeeded, write_recipe


@pytest.mark.parametrize(
    ("name", "generation", "file_name"),
    [
        ("zlib", "2023a", "zlib-1.2.13-GCCcore-12.3.0.eb"),
        ("ZLIB", "2025a", "zlib-1.3.1-GCCcore-14.2.0.eb"),
        ("zlib/", "2023a", "zlib-1.2.13-GCCcore-12.3.0.eb"),
        ("zlib/1.2.13", "2023a", "zlib-1.2.13-GCCcore-12.3.0.eb"),
        ("zlib/1.2.13", "2025b", "zlib-1.2.13-GCCcore-13.2.0.eb"),
        ("zlib/1.2.12-GCCcore-11.3.0", "2023a", "zlib-1.2.12-GCCcore-11.3.0.eb"),
        ("FFTW.MPI", "2024a", "FFTW.MPI-3.3.10-gompi-2024a.eb"),
        ("Python", "2023a", "Python-3.11.3-GCCcore-12.3.0.eb"),
        ("GCC", "2023b", "GCC-13.2.0.eb"),
        ("foss", "2025a", "foss-2025a.eb"),
        ("Java/11", "2023a", "Java-11.eb"),
        ("OpenMPI/4.1.5", "2023a", "OpenMPI-4.1.5-GCC-12.3.0.eb"),
        ("LLVM/15.0.7", "2023a", "LLVM-15.0.7-prebuilt.eb"),
        ("LULESH-Enzyme/2.0-clfork-2023a-sc22", "2025a", "LULESH-Enzyme-2.0-clfork-2023a-sc22.eb"),
    ],
)
def test_a_name_means_the_recipe_of_the_stacks_generation_or_the_nearest(name, generation, file_name):
    assert [request.easyconfig for request in requests_for(name, generation)] == [file_name]


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("zlib/9", "no recipe of version '9'. Choose one of .*1.2.13, "),
        ("zlibb", "Did you mean 'zlib'"),
        ("../zlib", "Unknown name"),
        ("z*", "Unknown name"),
        ("LULESH-Enzyme/9", "no recipe of version '9'. Name one of these"),
        ("intel-compilers-llvm/1", "Unknown name|no recipe"),
    ],
)
def test_a_name_that_means_nothing_gets_the_choices(name, phrase):
    with pytest.raises(InputError, match=phrase):
        requests_for(name)


def test_the_generation_is_that_of_a_named_base_or_of_most_installed_modules(stack):
    assert generation_of(stack.layout) == "2023a"
    for module in ("a/1-GCCcore-12.3.0", "b/1-GCC-13.3.0", "c/1-foss-2024a-CUDA-12.6.0"):
        write_atomically(stack.tree("x86_64/generic").module_file(module), "")
    assert generation_of(stack.layout) == "2024a"
    assert generation_of(stack.layout, ["zlib", "base-2025b"]) == "2025b"


def test_build_says_which_file_it_took_and_shows_flags_only_when_asked(stack):
    result = stack.build("LZO", "--dry-run", "--target=zen3")
    assert "LZO: took LZO-2.10-GCCcore-12.3.0.eb" in result.stderr
    planned = [line.split()[1] for line in result.stdout.splitlines()]
    assert (planned[0], planned[-1]) == ("GCCcore/12.3.0", "LZO/2.10-GCCcore-12.3.0")
    assert "flags: -march=x86-64" in stack.build("LZO", "--dry-run", "--target=zen3", "--verbose").stdout


def test_a_recipe_that_was_given_by_its_path_is_then_known_by_its_name(stack, tmp_path):
    recipe = write_recipe(tmp_path, "Homemade", "sanity_check_commands = ['false']")
    assert stack.archstack("build", recipe).returncode == 1
    assert re.search(r"Homemade/1.0 +failed", succeeded(stack.archstack("status", "Homemade")).stdout)
    assert "its last build failed" in succeeded(stack.archstack("show", "homemade")).stdout
    write_recipe(tmp_path, "Homemade")
    assert "1 built" in stack.build("Homemade").stderr
    assert re.search(r"Homemade/1.0 +tested", succeeded(stack.archstack("status", "Homemade/1.0")).stdout)
    recipe.unlink()
    refused(stack.archstack("build", "Homemade"), "a .eb or .yml file")
