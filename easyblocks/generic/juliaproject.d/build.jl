# Builds and precompiles the active project from a depot that already holds its packages.
import Pkg

# Pkg would clone one, even when offline.
isempty(Pkg.Registry.reachable_registries()) && error("The package archive has no registry. Delete it, and fetch again.")
Pkg.build(; verbose = true)
Pkg.precompile()

if haskey(ENV, "MPIEXECJL_FOLDER")
    @eval import MPI
    startswith(MPI.libmpi, ENV["JULIA_MPI_PATH"]) || error("MPI.jl uses $(MPI.libmpi), not the stack's MPI")
    MPI.install_mpiexecjl(; destdir = ENV["MPIEXECJL_FOLDER"], force = true)
end
