# Its artifact is lazy: instantiating the project does not download it.
module Enzyme_jll
using LazyArtifacts
const folder = Ref("")
__init__() = folder[] = artifact"Enzyme"
end
