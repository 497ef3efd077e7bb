"""The guard in front of Enzyme: random programs, the code that it must leave alone, its messages, and users' check."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.enzyme.bench import Outcome
from tests.enzyme.random_programs.programs import program_for
from tests.enzyme.random_programs.running import judge
from tests.support import REPO, run, succeeded

FLAGS = ['--config "$ENZYME_CONFIG"', '--config "$ENZYME_LTO_CONFIG"']
BARE_PLUGIN = '-Xclang -no-opaque-pointers -fpass-plugin="$ENZYME_PATH"'
# Enzyme by itself takes the first four calls to write nothing.
SECOND_RESULTS = """#define _GNU_SOURCE
#include <enzyme.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
static double split(double x) { double whole, part = modf(x, &whole); return whole * part; }
int main(int count, char **words) {
  double x = 2.25 + count, whole = -1, sine = -1, cosine = -1;
  float whole_float = -1;
  long double whole_long = -1;
  int quotient = -1, exponent = -1, sign = 0;
  modf(x, &whole), modff(x, &whole_float), modfl(x, &whole_long);
  signgam = errno = 0;
  volatile double unused = lgamma(3 - x) + log(-x);
  remquo(x, 1, &quotient), frexp(x, &exponent), lgamma_r(3 - x, &sign), sincos(x, &sine, &cosine);
  printf("%g %g %Lg %d %d ", whole, whole_float, whole_long, signgam, errno == EDOM);
  printf("%d %d %d %.2f %.2f %g", quotient, exponent, sign, sine, cosine, split(x));
#ifdef DIFFERENTIATE
  printf(" %g", __enzyme_autodiff((void *)split, x));
#endif
}
"""
OTHER_CALLS = """#include <enzyme.h>
#include <cmath>
#include <cstdio>
#include <vector>
extern int enzyme_width;
void* __enzyme_augmentfwd(void*, ...);
void __enzyme_reverse(void*, ...);
struct Two { double a, b; };
struct Law { virtual double of(double x) const = 0; };
struct Square : Law { double of(double x) const override { return 3 * x * x; } };
double product(double a, double b) { return a * a * b; }
double by_law(const Law* law, double x) { return law->of(x); }
double length(const std::vector<double>& x) { return x[0] * x[0] + x[1] * x[1]; }
void square(double* x) { *x *= *x; }
int main(int one, char**) {
  const Two both = __enzyme_autodiff<Two>((void*)product, 2.0 * one, 5.0);
  const Two wide = __enzyme_fwddiff<Two>((void*)product, enzyme_width, 2,
                                         enzyme_dup, 2.0, 1.0, 0.0, enzyme_dup, 5.0, 0.0, 1.0);
  double z = 3, dz = 1;
  __enzyme_reverse((void*)square, &z, &dz, __enzyme_augmentfwd((void*)square, &z, &dz));
  std::vector<double> x{1, 2}, dx(2);
  __enzyme_autodiff<void>((void*)length, enzyme_dup, &x, &dx);
  const Square law;
  std::printf("%g %g, %g %g, %g, %g, ", both.a, both.b, wide.a, wide.b, dz, dx[1]);
  std::printf("%g, %g", __enzyme_fwddiff((void*)by_law, enzyme_const, &law, 2.0, 1.0),
              __enzyme_autodiff((void*)static_cast<double (*)(double)>(sin), one - 1.0));
}
"""
# FAULT spoils the gradient of a sum of cubes.
CHECKED = """#ifdef WITH_MPI
#include <mpi.h>
#endif
#include <enzyme.h>
#include <stdio.h>
enum { N = 200 };
static int calls, rank;
static double cubes(double *x) {
  double sum = 0;
  for (int i = 0; i < N; i++) sum += x[i] * x[i] * x[i], x[i] = 0;
  return sum;
}
static void gradient(double *x, double *dx) {
  __enzyme_autodiff((void *)cubes, enzyme_dup, x, dx);
  FAULT;
  calls++;
}
int main(int count, char **words) {
  double x[N], dx[N];
  for (int i = 0; i < N; i++) x[i] = SCALE * (1 + i % 7), dx[i] = 99;
#ifdef WITH_MPI
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int agrees = ENZYME_CHECK_GRADIENT_MPI(MPI_COMM_WORLD, x, dx, N, cubes(x), gradient(x, dx));
  MPI_Finalize();
#else
  const int agrees = ENZYME_CHECK_GRADIENT(x, dx, N, cubes(x), gradient(x, dx));
#endif
  printf("%d %g %g\\n", agrees, x[1], dx[1]);
}
"""


@pytest.fixture
def compiled(quick_stack, tmp_path):
    """Return a function that writes a.c, and runs a command beside it."""

    def compile_and_run(source, command):
        (tmp_path / "a.c").write_text(source)
        return quick_stack.run(command, modules=["Enzyme", "OpenMPI"], cwd=tmp_path)

    return compile_and_run


def test_none_of_100_random_programs_is_wrong(enzyme_bench):
    programs = [program_for(seed) for seed in range(1, 101)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda program: judge(enzyme_bench, program), programs))
    others = [(program, *result) for program, result in zip(programs, results, strict=True) if not result[0].is_right]
    assert all(outcome in (Outcome.REFUSED, Outcome.STOPPED) for _, outcome, _ in others), others
    assert len(others) < 2, others
    assert {program.way.level for program in programs} == {"-O0", "-O1", "-O2", "-O3"}
    assert any(program.with_mpi for program in programs)


def test_the_random_programs_judge_finds_a_missing_derivative(enzyme_bench):
    program = program_for(1)
    hidden = (
        "NOINLINE double hidden(double a) { return a * a; }\nvoid *__enzyme_inactivefn = (void *)hidden;\ndouble f("
    )
    source = program.source.replace("double f(", hidden).replace("return result;", "return result + hidden(x[3]);")
    assert judge(enzyme_bench, replace(program, source=source))[0] == Outcome.WRONG


@pytest.mark.parametrize("flag", [*FLAGS, BARE_PLUGIN])
def test_code_beside_a_derivative_keeps_the_second_results_of_its_calls(compiled, flag):
    result = compiled(SECOND_RESULTS, f"clang -O2 {flag} -DDIFFERENTIATE a.c -lm && ./a.out")
    assert succeeded(result).stdout == "3 3 3 -1 1 3 2 -1 -0.11 -0.99 0.75 3"


def test_a_file_with_no_derivative_compiles_to_the_same_bytes_with_the_plugin(compiled):
    plain = "clang -O2 -Xclang -no-opaque-pointers -c a.c -o plain.o"
    succeeded(compiled(SECOND_RESULTS, f"{plain} && clang -O2 {FLAGS[0]} -c a.c && cmp a.o plain.o"))


def test_the_bare_plugin_has_the_guard(compiled):
    result = compiled((REPO / "examples/checked.c").read_text(), f"clang -O2 {BARE_PLUGIN} a.c && ./a.out")
    assert succeeded(result).stdout == "the gradient agrees, and du[0] = 3.409280\n"


@pytest.mark.parametrize("options", [f"-O0 {FLAGS[0]}", f"-O2 -g {FLAGS[0]}", f"-O2 {FLAGS[1]}"])
def test_enzymes_other_ways_to_ask_pass_through_the_guard(compiled, options):
    result = compiled(OTHER_CALLS, f"clang++ {options} -x c++ a.c && ./a.out")
    assert succeeded(result).stdout == "20 4, 20 4, 6, 4, 12, 1"


def test_a_custom_rule_is_used_when_linking_too(compiled):
    result = compiled((REPO / "examples/solve.c").read_text(), f"clang -O2 {FLAGS[1]} a.c && ./a.out")
    assert succeeded(result).stdout == "the gradient agrees, and the rule ran 2 times\n"


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize(
    ("line", "arguments", "phrases"),
    [
        ("work[n] = x * x;", "x, 1", ["a.c:5: in helper", "behind the global work", "enzyme_dup"]),
        ("x = elsewhere(x);", "x, 1", ["a.c:5: in helper", "elsewhere has no derivative", "ENZYME_LTO_CONFIG"]),
        ("", "x", ["a.c:9: in main", "Enzyme failed on f", "Check the arguments of the call"]),
    ],
)
def test_a_refusal_names_the_line_the_function_and_the_remedy(compiled, tmp_path, flag, line, arguments, phrases):
    lines = ["#include <enzyme.h>", "extern double *work;", "double elsewhere(double);"]
    lines += ["static double helper(double x, int n) {", line, "return x * work[n * n]; }"]
    lines += ["double f(double x, int n) { return helper(x, n); }", "int main(int n, char **words) { double x = n;"]
    lines += [f"return __enzyme_autodiff((void *)f, {arguments}); }}"]
    (tmp_path / "b.c").write_text("double *work; double elsewhere(double x) { return x; }")
    result = compiled("\n".join(lines), f"clang -c b.c && clang -O2 {flag} a.c b.o")
    assert result.returncode == 1
    assert all(phrase in result.stderr for phrase in phrases), result.stderr
    assert "Stack dump" not in result.stderr
    assert not (tmp_path / "a.out").exists()


def test_an_input_that_is_also_read_through_a_global_stops_the_program(compiled, tmp_path):
    source = """#include <enzyme.h>
        double *state;
        double f(double *x) { return x[0] * state[0]; }
        int main(void) { double x = 2, dx = 0; state = &x; __enzyme_autodiff((void *)f, &x, &dx); }"""
    succeeded(compiled(source, f"clang -O2 {FLAGS[0]} a.c"))
    result = run([tmp_path / "a.out"], cwd=tmp_path)
    assert result.returncode != 0
    assert "a.c:3: in f" in result.stderr
    assert "also read through the global state" in result.stderr


@pytest.mark.parametrize(
    ("compiler", "scale", "fault", "printed", "complaint"),
    [
        ("clang", "1", "", "1 2 12\n", ""),
        ("clang++ -x c++", "1e-9", "", "1 2e-09 1.2e-17\n", ""),
        ("clang", "0", "", "1 0 0\n", ""),
        ("clang", "0", "dx[0] = 1e-9", "0 0 0\n", "but the closest central difference is"),
        ("clang", "1", "dx[0] *= 1.01", "0 2 12\n", "but the closest central difference is"),
        ("clang", "1", "dx[5] = 1 / (x[0] * 0)", "0 2 12\n", "the slope"),
        ("clang++ -x c++", "1", "dx[3] += calls == 0", "0 2 12\n", "not the same when it is computed again"),
    ],
)
def test_the_check_passes_only_a_right_gradient(compiled, compiler, scale, fault, printed, complaint):
    command = f"{compiler} -O2 -Wall -Werror {FLAGS[0]} -DSCALE={scale} '-DFAULT={fault}' -Wno-unused a.c && ./a.out"
    result = succeeded(compiled(CHECKED, command))
    assert result.stdout == printed
    assert complaint in result.stderr
    assert bool(result.stderr) == bool(complaint)


@pytest.mark.parametrize(("fault", "agrees"), [("", 1), ("dx[0] += rank == 2", 0)])
def test_under_mpi_every_rank_gets_the_checks_answer(compiled, fault, agrees):
    command = f"mpicc -O2 {FLAGS[0]} -DWITH_MPI -DSCALE=1 '-DFAULT={fault}' a.c && mpirun -n 3 ./a.out"
    result = succeeded(compiled(CHECKED, command))
    assert result.stdout == 3 * f"{agrees} 2 12\n"
    assert result.stderr.count("central difference") == 1 - agrees
