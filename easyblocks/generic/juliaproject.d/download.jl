# Downloads every package and artifact of the active project's manifest, and builds none.
import Pkg

# Pkg.build resolves each package's build environment, for which it needs the registry.
Pkg.Registry.add("General")
if !isfile(joinpath(dirname(Base.active_project()), "Manifest.toml"))
    # Pkg builds whatever it has had to resolve, in spite of allow_build, and has no other option against that.
    @eval Pkg.Operations build_versions(::Context, ::Set{UUID}; options...) = nothing
end
Pkg.instantiate(; allow_build = false)

# A lazy artifact is chosen and downloaded only when its wrapper is loaded. Each gets a process of its own,
# because two of them may hold the same library.
for (uuid, package) in Pkg.dependencies()
    if endswith(package.name, "_jll") && package.tree_hash !== nothing
        load = "Base.require(Base.PkgId(Base.UUID(\"$uuid\"), \"$(package.name)\"))"
        run(`$(Base.julia_cmd()) --startup-file=no --compiled-modules=no --project=$(Base.active_project()) -e $load`)
    end
end
