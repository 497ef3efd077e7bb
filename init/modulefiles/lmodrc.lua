-- Tells Lmod where this tree's spider cache is.
scDescriptT = {
    { dir = "@CACHE@", timestamp = "@CACHE@/timestamp" },
}
