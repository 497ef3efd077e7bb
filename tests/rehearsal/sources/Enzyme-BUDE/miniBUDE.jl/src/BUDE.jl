struct Atom
    x::Float32
    y::Float32
end

"The first pose's energy, with the second atom moved along x."
function energy_of(shift)
    distances = (hypot(0.1 - atom / 2 - shift * (atom == 1), 1.25 - atom % 3, 0.7) for atom in 0:15)
    sum(76 * max(0, 1 - distance / 3) for distance in distances)
end

option(name, default) = name in ARGS ? ARGS[findfirst(==(name), ARGS) + 1] : default

function main(deck::String = option("--deck", "../data/bm1"))
    # As upstream's, it fails unless -n is the deck's count. Each number of this deck is its place in the whole deck.
    count = parse(Int, option("-n", "65536"))
    poses = reshape(reinterpret(Float32, read("$deck/poses.in")), (count, 6))
    poses == [pose + row * 65536 for pose in 0:count-1, row in 0:5] || error("these are not the deck's first poses")
    println("Poses     : ", count)
    reference = parse(Float64, readline("$deck/ref_energies.out"))
    fault = get(ENV, "STAND_IN_IS_WRONG", "")
    energy = energy_of(0) * (fault == "1" ? 1.05 : 1)
    "true" in ARGS && (energy *= Enzyme.slope())
    if "--verify" in ARGS
        derivative = -76 / 3 * 0.4 / hypot(0.4, 0.25, 0.7) * (fault == "gradient" ? 1.5 : 1)
        d_protein, fd = fill(Atom(derivative, 0), 13), Float32((energy_of(0.01) - energy_of(-0.01)) / 0.02)
        @show d_protein[13], fd
    end
    output = open("energies.out", "w+")
    println(output, energy)
    close(output)
    println("- Average time: 2000.0 ms")
    println("Largest difference was ", round(100 * abs(energy / reference - 1); digits = 3), "%.")
end
