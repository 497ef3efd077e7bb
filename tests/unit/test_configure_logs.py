"""The search of configure logs and CMake caches, on lines as real builds write them."""

from scripts.registries.configure_logs import save, surprises
from scripts.registries.table import Entry

CONFIG_LOG = """configure:4242: gcc -o conftest -I/usr/include/tried conftest.c
Package 'libze_loader', required by 'virtual:world', not found
ac_cv_lib_dld_shl_load=no
ac_cv_lib_mlx5_mlx5dv_query_device=yes
ac_cv_lib_mlx5_mlx5dv_later_function=no
ac_cv_lib_numa_mbind=no
ac_cv_path_SED=/usr/bin/sed
RDMACM_CPPFLAGS='-DX -I/usr/include/rdma'
ZLIB_LIBS='-L{root}/lib/zlib -lz'
oldincludedir='/usr/include'
"""
CMAKE_CACHE = """CMAKE_C_COMPILER_AR:FILEPATH=/usr/bin/gcc-ar-12
CMAKE_INSTALL_PREFIX:PATH=/usr/local
ZLIB_LIBRARY_RELEASE:FILEPATH=ZLIB_LIBRARY_RELEASE-NOTFOUND
"""


def test_it_names_the_hosts_files_and_the_missing_libraries_unless_the_table_expects_them(stack, tmp_path):
    (tmp_path / "build/inner").mkdir(parents=True)
    (tmp_path / "build/config.log").write_text(CONFIG_LOG.format(root=stack.root))
    (tmp_path / "build/inner/CMakeCache.txt").write_text(CMAKE_CACHE)
    save(tmp_path / "build", stack.layout, "App-1.0")
    assert surprises(stack.layout, "App-1.0", Entry("a test")) == [
        "from the host: CMAKE_C_COMPILER_AR=/usr/bin/gcc-ar-12",
        "from the host: RDMACM_CPPFLAGS=/usr/include/rdma",
        "not found: ZLIB_LIBRARY_RELEASE",
        "not found: libze_loader",
        "not found: numa",
    ]
    expecting = Entry("a test", from_host=["*_AR=*", "RDMACM_*"], lacks=["ZLIB_*", "libze_loader"])
    assert surprises(stack.layout, "App-1.0", expecting) == ["not found: numa"]
