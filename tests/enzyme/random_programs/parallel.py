"""Statements with OpenMP and with MPI. None has a race, so each gives the same result in every run."""

from tests.enzyme.random_programs.writer import Writer

LOOP = "for (int i = 2; i < n - 2; i++)"
WORLD = "MPI_COMM_WORLD"


def _lines(*lines: str) -> str:
    return "\n" + "\n".join(f"#pragma {line}" if line.startswith("omp ") else line for line in lines) + "\n"


def parallel_loop(out: Writer) -> str:
    to, source = out.two_arrays()
    clause = out.pick("", "", "", "firstprivate(s)", "schedule(static)", "schedule(dynamic)", "schedule(static, 2)",
                      "num_threads(2)", "if(n > 100)", "if(n > 5)", "simd")  # fmt: skip
    body = out.pick(
        f"{to}[i] = {out.value(source)};",
        f"{to}[i] = {out.formula(f'{to}[i]', out.element(source))};",
        f"{{ double t = s; for (int j = 0; j < i; j++) t = {out.formula('t', f'{source}[j]')}; {to}[i] = t; }}",
        f"{{ double t[3]; for (int j = 0; j < 3; j++) t[j] = {source}[i + j] * c[j]; "
        f"{to}[i] = sin(t[i % 3] * t[k % 3]); }}",
        f"{{ double t = {source}[i]; while (t < 1.2013) t = t + 0.3 + 0.1 * square(t); {to}[i] = sin(t); }}",
    )
    return _lines(f"omp parallel for {clause}", LOOP, body)


def parallel_call(out: Writer) -> str:
    to, source = out.two_arrays()
    body = _lines("omp parallel for", LOOP, f"a[i] = {out.value('b')};")
    name = out.define_function("void", "double *a, const double *b, const double *c, double s, int n, int k", body)
    return f"{name}({to}, {out.pick(source, source, 'c')}, c, s, n, k);"


def reduction(out: Writer) -> str:
    source = out.two_arrays()[0]
    term = out.value(source)
    lines = out.random.choice(
        [
            ["omp parallel for reduction(+ : t)", LOOP, f"t += {term};"],
            ["omp parallel for reduction(+ : t, r)", LOOP, f"{{ t += {term}; r -= {source}[i]; }}"],
            ["omp parallel for reduction(* : t)", LOOP, f"t *= 1 + 0.1 * {source}[i];"],
            ["omp parallel for reduction(max : t)", LOOP, f"t = fmax(t, {source}[i] + 0.01 * i);"],
            ["omp parallel for", LOOP, "{", "omp atomic", f"t {out.pick('+=', '-=')} {term};", "}"],
            ["omp parallel for", LOOP, "{", "omp critical", f"t {out.pick('+=', '*=')} 1 + 0.1 * {source}[i];", "}"],
            ["omp parallel for lastprivate(t)", LOOP, f"t = {term};"],
        ]
    )
    return _lines("{ double t = 0.1 * s, r = 0;", *lines, "s = tanh(0.1 * (t + r)); }")


def region(out: Writer) -> str:
    to, source = out.two_arrays()
    there = ["omp for", LOOP, f"{to}[i] = {out.value(source)};"]
    back = ["omp for", out.pick(LOOP, "for (int i = 3; i < n - 4; i++)"), f"{source}[i] = {out.value(to)};"]
    by_number = "for (int i = 2 + omp_get_thread_num(); i < n - 2; i += omp_get_num_threads())"
    lines = out.random.choice(
        [
            [*there, *back],
            [*back, *there],
            ["for (int j = 0; j < n / 5; j++) {", *there, *back, "}"],
            ["omp single", f"s = {out.formula('s', 'u[k]')};", *there],
            [f"double t = {out.formula('s', f'{source}[k]')};", "omp for", LOOP, f"{to}[i] = sin({to}[i] * t);"],
            [by_number, f"{to}[i] = {out.formula(f'{to}[i]', out.element(source))};"],
            [
                "omp sections",
                "{",
                "omp section",
                f"{to}[0] = sin({to}[1] * s);",
                "omp section",
                f"{to}[2] *= 0.5;",
                "}",
            ],
        ]
    )
    return _lines("omp parallel", "{", *lines, "}")


def exchange(out: Writer) -> str:
    to, source = out.two_arrays()
    count = out.pick("1", "3", "n / 2")
    left, right = out.random.choice(
        [
            ("(rank + ranks - 1) % ranks", "(rank + 1) % ranks"),
            ("rank ? rank - 1 : MPI_PROC_NULL", "rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL"),
        ]
    )
    incoming = f"{to} + k, {count}, MPI_DOUBLE, {left}, 7"
    outgoing = f"{source} + 1, {count}, MPI_DOUBLE, {right}, 7"
    start = f"MPI_Request r[2]; MPI_Irecv({incoming}, {WORLD}, r); MPI_Isend({outgoing}, {WORLD}, r + 1);"
    sender = out.pick("0", "MPI_ANY_SOURCE")
    sent = out.pick(source, source, "c")
    return out.pick(
        f"MPI_Sendrecv({outgoing}, {incoming}, {WORLD}, MPI_STATUS_IGNORE);",
        f"{{ {start} MPI_Waitall(2, r, MPI_STATUSES_IGNORE); }}",
        f"{{ {start} s = sin(s * {source}[0]); MPI_Wait(r + 1, MPI_STATUS_IGNORE); MPI_Wait(r, MPI_STATUS_IGNORE); }}",
        f"if (rank == 0) MPI_Send({sent}, {count}, MPI_DOUBLE, 1, 3, {WORLD});\n"
        f"if (rank == 1) MPI_Recv({to}, {out.pick(count, 'n')}, MPI_DOUBLE, {sender}, 3, {WORLD}, MPI_STATUS_IGNORE);",
    )


def collective(out: Writer) -> str:
    to, source = out.two_arrays()
    operation = out.pick("MPI_SUM", "MPI_SUM", "MPI_MAX", "MPI_MIN")
    both = f"{source}, 2, MPI_DOUBLE, {to}, 2, MPI_DOUBLE"
    statement = out.pick(
        f"MPI_Bcast({to} + k, 3, MPI_DOUBLE, 1, {WORLD});",
        f"MPI_Allreduce({out.pick(source, 'MPI_IN_PLACE')}, {to}, 4, MPI_DOUBLE, {operation}, {WORLD});",
        f"s += 0.01 * rank; MPI_Allreduce(MPI_IN_PLACE, &s, 1, MPI_DOUBLE, {operation}, {WORLD}); s = sin(s);",
        f"MPI_Reduce({source}, {to}, 3, MPI_DOUBLE, {operation}, 0, {WORLD});",
        f"MPI_Allgather({both}, {WORLD});",
        f"MPI_Gather({both}, 1, {WORLD});",
        f"MPI_Scatter({both}, 0, {WORLD});",
    )
    return f"{statement} for (int i = 0; i < n; i++) {to}[i] = sin({to}[i] + 0.1 * rank);"


OPENMP = [parallel_loop, parallel_loop, parallel_call, reduction, region]
MPI = [exchange, collective]
