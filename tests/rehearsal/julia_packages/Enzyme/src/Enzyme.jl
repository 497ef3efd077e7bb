module Enzyme
import Enzyme_jll

function slope()
    # As GPUCompiler does at the first differentiation.
    write(joinpath(mkpath(joinpath(DEPOT_PATH[1], "compiled/v1.7/GPUCompiler")), "runtime.bc"), "bitcode")
    parse(Int, read(joinpath(Enzyme_jll.folder[], "slope"), String))
end
end
