module Enzyme
import Enzyme_jll
slope() = parse(Int, read(joinpath(Enzyme_jll.folder[], "slope"), String))
end
