module LULESH
import MPI
energy(is_parallel) = is_parallel && get(ENV, "STAND_IN_IS_WRONG", "") == "1" ? "3.600000e+04" : "3.504293e+04"
end
