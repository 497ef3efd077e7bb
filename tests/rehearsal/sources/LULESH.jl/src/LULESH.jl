module LULESH
import MPI
energy(is_parallel) = is_parallel && haskey(ENV, "STAND_IN_IS_WRONG") ? "3.600000e+04" : "3.504293e+04"
end
