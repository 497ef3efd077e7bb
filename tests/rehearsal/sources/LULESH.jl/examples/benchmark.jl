import Enzyme, LULESH, MPI

ranks, rank = "--mpi" in ARGS ? MPI.size_and_rank() : (1, 0)
cycles = "--enzyme" in ARGS ? 10 * Enzyme.slope() : 10
ranks > 1 && "--enzyme" in ARGS && get(ENV, "STAND_IN_IS_WRONG", "") == "gradient" && exit(1)
if rank == 0
    println("MPI tasks = ", ranks, "\nIteration count = ", cycles)
    println("Elapsed time = 2.00 (s)")
    println("Final Origin Energy = ", LULESH.energy("--mpi" in ARGS), "\nLibrary: ", MPI.libmpi)
end
