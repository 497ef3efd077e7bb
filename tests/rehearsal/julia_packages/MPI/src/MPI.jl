module MPI
include("../deps/deps.jl")

function size_and_rank()
    library = Base.Libc.Libdl.dlopen(libmpi, Base.Libc.Libdl.RTLD_LAZY | Base.Libc.Libdl.RTLD_GLOBAL)
    # Open MPI's handle is an address, and MPICH's an integer.
    world = something(Base.Libc.Libdl.dlsym(library, :ompi_mpi_comm_world; throw_error = false), Ptr{Cvoid}(UInt(0x44000000)))
    size, rank = Ref{Cint}(), Ref{Cint}()
    ccall((:MPI_Init, libmpi), Cint, (Ptr{Cvoid}, Ptr{Cvoid}), C_NULL, C_NULL)
    ccall((:MPI_Comm_size, libmpi), Cint, (Ptr{Cvoid}, Ptr{Cint}), world, size)
    ccall((:MPI_Comm_rank, libmpi), Cint, (Ptr{Cvoid}, Ptr{Cint}), world, rank)
    ccall((:MPI_Finalize, libmpi), Cint, ())
    size[], rank[]
end

function install_mpiexecjl(; destdir, force)
    mkpath(destdir)
    chmod(cp(joinpath(@__DIR__, "../bin/mpiexecjl"), joinpath(destdir, "mpiexecjl"); force), 0o755)
end
end
