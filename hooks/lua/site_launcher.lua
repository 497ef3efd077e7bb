
-- After `archstack site inject-mpi`, programs run on the site's MPI, so its launcher has to start them.
prepend_path("PATH", "@INJECTED_MPI@/bin")
