import Enzyme

include("BUDE.jl")
main()
