"""Put a whole program together from its seed: its arrays, a time loop of statements, and how it is compiled."""

from dataclasses import dataclass, field
from random import Random

from tests.enzyme.bench import Way
from tests.enzyme.random_programs import parallel, serial
from tests.enzyme.random_programs.writer import ARRAYS, Writer

COMMON = """typedef double (*Law)(double, double);
typedef struct { double place; int id; double speed; } Particle;
typedef struct { double *to; const double *from, *table; double factor; int n; } Fields;
static inline double square(double a) { return a * a; }
static inline Particle moved(Particle p, double s) { p.place = sin(p.place + s * p.speed); return p; }
static NOINLINE void exchange(double **a, double **b) { double *t = *a; *a = *b; *b = t; }"""


@dataclass(frozen=True)
class Program:
    seed: int
    source: str = field(repr=False)
    is_cxx: bool
    is_forward: bool
    way: Way
    with_openmp: bool
    with_mpi: bool
    further_flag: str


def _storage(out: Writer, array: str) -> tuple[str, str]:
    """Return the code that makes an array, and the code that gives it back."""
    kept = f"{array}_memory"
    choices = [
        (f"double {kept}[N];", kept, ""),
        (f"double {kept}[N];", kept, ""),
        (f"double *{kept} = (double *)malloc({serial.SIZE});", kept, f"free({kept});"),
        (f"double *{kept} = (double *)calloc(n, sizeof(double));", kept, f"free({kept});"),
        (f"double *{kept} = (double *)aligned_alloc(32, {serial.SIZE});", kept, f"free({kept});"),
        (f"static double {kept}[N];", kept, ""),
        (f"struct {{ int count; double rows[2][N]; }} {kept};", f"{kept}.rows[1]", ""),
    ]
    if array == "u":
        choices += 2 * [("", "x", "")]
    if out.is_cxx:
        choices.append((f"double *{kept} = new double[n];", kept, f"delete[] {kept};"))
    if "vector" in out.headers:
        choices += 4 * [(f"std::vector<double> {kept}(n);", f"{kept}.data()", "")]
    start, address, end = out.random.choice(choices)
    return f"{start} double *{array} = {address};", end


def _statements(out: Writer, family: str) -> list[str]:
    kinds = [*serial.IN_C, *([serial.classes] if out.is_cxx else [])]
    chosen = out.random.choices(kinds, k=out.random.randint(1, 3))
    special = {"openmp": parallel.OPENMP, "mpi": parallel.MPI, "vector": [serial.vector]}
    for name in special:
        if name in family:
            chosen += out.random.choices(special[name], k=out.random.randint(1, 2))
    out.random.shuffle(chosen)
    statements = [kind(out) for kind in chosen]
    # One rank must not return while the others wait for it.
    return [each for each in statements if "mpi" not in family or "return s" not in each]


def program_for(seed: int) -> Program:
    random = Random(seed)
    (family,) = random.choices(["serial", "vector", "openmp", "mpi", "mpi and openmp"], [64, 8, 18, 8, 2])
    out = Writer(random, is_cxx=family == "vector" or random.random() < 0.4)
    statements = _statements(out, family)
    starts, ends = zip(*(_storage(out, array) for array in ARRAYS), strict=True)
    steps = out.pick(*3 * ["for (int k = 0; k < n / 4; k++)"], "for (int k = 0; k < 2; k++)", "const int k = 1;")
    lines = [
        *(f"#include <{header}>" for header in sorted(out.headers)),
        '#include "judge.h"',
        COMMON,
        *out.definitions,
        "double f(double *x, const double *c, int n, int rank, int ranks) {",
        *starts,
        "double s = 0.3 * x[0] * x[1], result = 0;",
        "for (int i = 0; i < n; i++) { w[i] = c[i] * x[i]; v[i] = cos(x[i] + i); u[i] = x[i]; }",
        f"{steps} {{",
        *statements,
        "}",
        "for (int i = 0; i < n; i++) result += (1 + 0.1 * i) * (u[i] + 2 * v[i] - w[i] * s);",
        *ends,
        "return result;",
        "}",
    ]
    return Program(
        seed,
        source="".join(f"{line}\n" for line in lines if line),
        is_cxx=out.is_cxx,
        is_forward=random.random() < 0.3,
        way=Way(random.random() < 0.3, random.random() < 0.4, out.pick("-O0", "-O1", "-O2", "-O3")),
        with_openmp="openmp" in family,
        with_mpi="mpi" in family,
        further_flag=out.pick(*5 * [""], "-g", "-g", "-ffast-math", "-fno-strict-aliasing"),
    )
