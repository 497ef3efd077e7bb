# As in MPI.jl 0.19: the library is chosen when the package is built, and is its own MPICH unless told otherwise.
is_system = get(ENV, "JULIA_MPI_BINARY", "") == "system"
prefix = is_system ? ENV["JULIA_MPI_PATH"] : "/its/own/mpich"
write("deps.jl", "const libmpi = \"$prefix/lib/libmpi\"\nconst mpiexec = \"$prefix/bin/mpiexec\"\n")
