# As in MPI.jl 0.19: the library is chosen when the package is built, and is its own MPICH unless told otherwise.
is_system = get(ENV, "JULIA_MPI_BINARY", "") == "system"
prefix = is_system ? ENV["JULIA_MPI_PATH"] : "/its/own/mpich"
banner = zeros(UInt8, 8192)
describe = Base.Libc.Libdl.dlsym(Base.Libc.Libdl.dlopen("$prefix/lib/libmpi"), :MPI_Get_library_version)
ccall(describe, Cint, (Ptr{UInt8}, Ptr{Cint}), banner, Ref{Cint}())
is_known = occursin(r"^(MPICH Version:\t|Open MPI v)", String(banner))
is_known || get(ENV, "JULIA_MPI_ABI", "") in ("MPICH", "OpenMPI") || error("unknown ABI")
write("deps.jl", "const libmpi = \"$prefix/lib/libmpi\"\nconst mpiexec = \"$prefix/bin/mpiexec\"\n")
