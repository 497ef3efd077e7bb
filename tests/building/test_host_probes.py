"""EasyBuild's own recipes that would adapt to the build host. The rehearsals really build some of them."""

import re

import pytest

from archstack.model.adaptations import setting_for
from archstack.model.targets import BUILD_HOST_VARIABLE, CPUS
from tests.support import succeeded, write_recipe

OPENBLAS, LIBFABRIC = "OpenBLAS-0.3.23-GCC-12.3.0.eb", "libfabric-1.18.0-GCCcore-12.3.0.eb"
CONFIGURE = r"\./configure [^\n]*"


def dry_run(stack, target, *recipes):
    options = ["--target", target, "--extended-dry-run", "--output-style=no_color"]
    variables = {BUILD_HOST_VARIABLE: target.partition("/")[0]}
    return succeeded(stack.archstack("eb", *options, *recipes, env=variables)).stdout


def test_every_tuned_tree_has_its_kernels():
    assert all(setting_for(name, cpu) for name in ("OpenBLAS", "BLIS") for cpu in CPUS if not cpu.is_generic)


@pytest.mark.parametrize(
    ("target", "openblas", "blis"),
    [("x86_64/intel/haswell", "HASWELL", "haswell"), ("aarch64/neoverse_n1", "NEOVERSEN1", "cortexa57")],
)
def test_blas_libraries_get_the_targets_kernels(stack, target, openblas, blis):
    output = dry_run(stack, target, OPENBLAS, "BLIS-0.9.0-GCC-12.3.0.eb", "BLIS-1.1-GCC-14.2.0.eb")
    calls = re.findall(r"\bmake [^\n]*USE_OPENMP[^\n]*", output)
    assert calls
    assert {tuple(re.findall(r"\bTARGET='?(\w+)", call)) for call in calls} == {(openblas,)}
    assert [call.rstrip('" ').split()[-1] for call in re.findall(CONFIGURE, output)] == [blis, blis]


def test_a_generic_tree_gets_no_avx(stack):
    output = dry_run(stack, "x86_64/generic", "UCX-1.14.1-GCCcore-12.3.0.eb", LIBFABRIC, "GMP-6.3.0-GCCcore-14.2.0.eb")
    calls = {re.search(r"/software/(\w+)/\d", call)[1]: call for call in re.findall(CONFIGURE, output)}
    assert "--without-avx" in calls["UCX"]
    assert "--disable-psm3" in calls["libfabric"]
    assert "--enable-fat" in calls["GMP"]


@pytest.mark.parametrize(
    ("target", "of_fftw", "of_elpa"),
    [
        ("x86_64/generic", {"sse2"}, set()),
        ("x86_64/amd/zen3", {"sse2", "avx", "avx2"}, {"avx", "avx2"}),
        ("x86_64/intel/icelake", {"sse2", "avx", "avx2"}, {"avx", "avx2", "avx512"}),
    ],
)
def test_easyblocks_that_ask_the_cpu_get_the_targets_features(stack, target, of_fftw, of_elpa):
    output = dry_run(stack, target, "FFTW-3.3.10-GCC-12.3.0.eb", "ELPA-2023.05.001-foss-2023a.eb")
    enabled = {"FFTW": set(), "ELPA": set()}
    for call in re.findall(CONFIGURE, output):
        enabled[re.search(r"/software/(\w+)/\d", call)[1]].update(re.findall(r"--enable-(sse2|avx\d*) ", call))
    assert enabled == {"FFTW": of_fftw, "ELPA": of_elpa}


def test_a_tuned_tree_keeps_libfabrics_avx_provider(stack):
    (call,) = re.findall(CONFIGURE, dry_run(stack, "x86_64/amd/zen3", LIBFABRIC))
    assert "psm3" not in call


def test_ucx_and_open_mpi_look_for_nothing_in_the_hosts_folders(stack):
    output = dry_run(stack, "x86_64/amd/zen3", "UCX-1.14.1-GCCcore-12.3.0.eb", "OpenMPI-4.1.5-GCC-12.3.0.eb")
    calls = {re.search(r"/software/(\w+)/\d", call)[1]: call for call in re.findall(CONFIGURE, output)}
    assert re.search(r"--with-rdmacm=\S*(rdma-core|RDMAMINCORE)", calls["UCX"])
    assert "--without-ime --without-pvfs2" in calls["OpenMPI"]


def test_on_the_source_base_openssl_is_built_even_if_the_host_has_it(stack, tmp_path):
    stack.build(write_recipe(tmp_path, "App"), "--base=source")
    result = stack.archstack("eb", "OpenSSL-3.eb", "--extended-dry-run", "--output-style=no_color")
    assert "Installing OpenSSL from source in EasyBuild by user request" in succeeded(result).stderr
