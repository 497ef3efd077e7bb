"""Statements of serial code. Each function returns one, of the kind that it is named for."""

from collections.abc import Callable

from tests.enzyme.random_programs.writer import ARRAYS, Writer

Statement = Callable[[Writer], str]
SIZE = "n * sizeof(double)"


def loop(out: Writer) -> str:
    lines = []
    for _ in range(out.random.choice([1, 1, 2])):
        condition = out.pick("", "", "", "if (i % 3) ", "if (u[i] > 0.7013) ")
        lines.append(f"{condition}{out.pick(*ARRAYS)}[{out.pick('i', 'i', 'i + 1', 'k')}] = {out.value(*ARRAYS)};")
    return f"{out.inner_loop()} {{ {' '.join(lines)} }}"


def grid(out: Writer) -> str:
    to, source = out.pick(*ARRAYS), out.pick(*ARRAYS)
    rows, columns = "for (int j = 1; j < n / WIDTH; j++)", "for (int i = 0; i < WIDTH - 1; i++)"
    value = out.formula(out.pick("b[j - 1][i]", "a[j - 1][i + 1]"), out.pick("b[j][i + 1]", "a[j][i + 1]"))
    views = f"double (*a)[WIDTH] = (double (*)[WIDTH]){to}, (*b)[WIDTH] = (double (*)[WIDTH]){source};"
    return f"{{ {views} {out.pick(f'{rows} {columns}', f'{columns} {rows}')} a[j][i] = {value}; }}"


def recurrence(out: Writer) -> str:
    array = out.pick(*ARRAYS)
    return out.pick(
        f"{out.inner_loop()} s = {out.formula('s', out.element(*ARRAYS))};",
        f"{{ double old = s; {out.inner_loop()} {{ double t = {array}[i]; {array}[i] = {out.formula('old', 't')}; "
        "old = t; } }",
        f"{{ double sum = 0; {out.inner_loop()} sum += {out.value(*ARRAYS)}; s = sum / n; }}",
        f"{{ double product = 1; {out.inner_loop()} product *= 0.9 + 0.1 * {array}[i]; s = product; }}",
        f"{{ double most = -9; {out.inner_loop()} if ({array}[i] + 0.01 * i > most) most = {array}[i] + 0.01 * i; "
        "s = tanh(most); }",
        f"{out.inner_loop()} {{ double a, b; sincos({array}[i], &a, &b); {array}[i - 1] = a * b + 0.2 * a; }}",
    )


def pointer_walk(out: Writer) -> str:
    to, source = out.pick(*ARRAYS), out.pick(*ARRAYS)
    value = out.formula("*q", out.pick("p[1]", "*p", "q[1]"))
    return out.pick(
        f"for (double *p = {to}, *q = {source}; p < {to} + n - 1; p++, q++) *p = {value};",
        f"for (double *p = {to} + n - 2, *q = {source}; p > {to}; p--, q++) *p = {value};",
        f"{{ double *p = {to}, *q = {source} + 1; int left = n / 3; while (left--) {{ *p = {value}; p += 2; q++; }} }}",
    )


def mixed_pointer(out: Writer) -> str:
    to, source = out.two_arrays()
    update = f"{out.inner_loop()} {to}[i] = {out.formula(f'{to}[i]', 'p[i - 1]')};"
    return out.pick(
        f"{{ const double *p = k % 2 ? c : {source}; {update} }}",
        f"{{ const double *p = c; for (int j = 0; j < n / 5; j++) {{ {update} p = {source}; }} }}",
        f"{{ const double *both[2] = {{c, {source}}}; const double *p = both[(k + n / 4) % 2]; {update} }}",
    )


def call(out: Writer) -> str:
    to, source = out.two_arrays()
    restrict = out.pick("", "__restrict")
    if not restrict:
        source = out.pick(source, source, to, "c")
    parameters = f"double *{restrict} a, const double *{restrict} b, const double *c, double s, int n, int k"
    body = f"{out.inner_loop()} a[i] = {out.value('a', 'b', 'b')};\nreturn {out.formula('a[2]', 'b[k]')};"
    name = out.define_function("double", parameters, body)
    if out.random.random() < 0.3:
        body = f"return {name}(a, b, c, s, n, k) * 0.5 + 0.2 * {name}(a, b, c, s, n, 0);"
        name = out.define_function("double", parameters, body)
    return f"{out.pick('s = ', '')}{name}({to}, {source}, c, s, n, k);"


def recursion(out: Writer) -> str:
    body = f"if (n < 2) return a[0];\ndouble t = SELF(a + 1, n - 2);\na[1] = {out.formula('t', 'a[0]')};\nreturn a[1];"
    return f"s = {out.define_function('double', 'double *a, int n', body)}({out.pick(*ARRAYS)}, n - k);"


def function_pointer(out: Writer) -> str:
    laws = [out.define_function("double", "double a, double b", f"return {out.formula('a', 'b')};") for _ in "12"]
    table = out.new_name("laws")
    out.definitions.append(f"{out.pick('', 'static const ')}Law {table}[] = {{{', '.join(laws)}}};")
    law = out.pick(f"{table}[(i + k) % 2]", f"(k % 2 ? {laws[0]} : {laws[1]})")
    return f"{out.inner_loop()} {out.pick(*ARRAYS)}[i] = {law}({out.element(*ARRAYS)}, {out.element(*ARRAYS)});"


def copy(out: Writer) -> str:
    to, source = out.two_arrays()
    return out.pick(
        f"memcpy({to}, {source}, {SIZE});",
        f"memcpy({to} + k, {out.pick(source, 'c')} + 1, {out.pick('1', '2', '5')} * sizeof(double));",
        f"memmove({to}, {to} + 1, (n - 1) * sizeof(double));",
        f"memmove({to} + 2, {to} + k, 6 * sizeof(double));",
        f"memset({to} + 3, 0, {SIZE} / 3);",
        f"for (int i = 0; i < n - 1; i++) {to}[i] = {out.pick(to, source)}[i + 1];",
        f"for (int i = 0; i < n / 2; i++) {{ double t = {to}[i]; {to}[i] = {to}[n - 1 - i]; {to}[n - 1 - i] = t; }}",
    )


def swap(out: Writer) -> str:
    one, other = out.two_arrays()
    return out.pick(
        f"{{ double *t = {one}; {one} = {other}; {other} = t; }}",
        "{ double *t = u; u = v; v = w; w = t; }",
        f"if (s > 0.5013) {{ double *t = {one}; {one} = {other}; {other} = t; }}",
        "{ double *ring[3] = {u, v, w}; u = ring[(k + 1) % 3]; v = ring[(k + 2) % 3]; w = ring[k % 3]; }",
        f"exchange(&{one}, &{other});",
    )


def temporary(out: Writer) -> str:
    name = out.new_name("scratch")
    start, end = out.random.choice(
        [
            ("double t[N];", ""),
            ("double t[n];", ""),
            (f"double *t = (double *)malloc({SIZE});", "free(t);"),
            (f"double *t = (double *)malloc(8); t[0] = s; t = (double *)realloc(t, {SIZE}); s = t[0];", "free(t);"),
            (f"static double {name}[N]; double *t = {name};", ""),
        ]
    )
    fill = f"for (int i = 0; i < n; i++) t[i] = {out.formula(f'{out.pick(*ARRAYS)}[i]', 's')};"
    return f"{{ {start} {fill} {out.inner_loop()} {out.pick(*ARRAYS)}[i] = {out.value('t', 't', 'u')}; {end} }}"


def global_variable(out: Writer) -> str:
    name = out.new_name("setting")
    out.definitions.append(f"{out.pick('', 'static ', '__thread ')}double {name};")
    user = out.define_function("double", "double a", f"return {out.formula('a', name)};")
    array = out.pick(*ARRAYS)
    return f"{name} = {out.formula('s', 'u[k]')}; {out.inner_loop()} {array}[i] = {user}({out.element(*ARRAYS)});"


def structs(out: Writer) -> str:
    to, source = out.two_arrays()
    fill = f"for (int i = 0; i < n; i++) {{ p[i].place = {source}[i]; p[i].id = i; p[i].speed = {to}[i]; }}"
    step = out.pick(
        f"p[i].speed = {out.formula('p[i + 1].place', 'p[p[i].id - 1].speed')};",
        f"{{ Particle t = p[i + 1]; t.place = {out.formula('t.speed', 'p[i].place')}; p[i] = t; }}",
        "{ Particle t = p[i]; p[i] = p[n - 1 - k]; p[n - 1 - k] = t; }",
        "p[i] = moved(p[i + 1], s);",
    )
    gather = f"for (int i = 0; i < n; i++) {to}[i] = {out.formula('p[i].place', 'p[i].speed')};"
    return f"{{ Particle p[N]; {fill} {out.inner_loop()} {step} {gather} }}"


def struct_of_pointers(out: Writer) -> str:
    to, source = out.two_arrays()
    by_value = out.random.random() < 0.4
    start = "Fields *d = &copy;" if by_value else ""
    body = (
        f"{start} for (int i = 1; i < d->n; i++) d->to[i] = {out.formula('d->from[i - 1]', 'd->table[i] * d->factor')};"
    )
    name = out.define_function("void", "Fields copy" if by_value else "Fields *d", body)
    fields = f"Fields d = {{{to}, {out.pick(source, to)}, {out.pick('c', source)}, sin(s), n}};"
    return f"{{ {fields} {name}({'d' if by_value else '&d'}); }}"


def branches(out: Writer) -> str:
    array = out.pick(*ARRAYS)
    first, second = (f"{array}[i] = {out.value(*ARRAYS)};" for _ in "12")
    label = out.new_name("label")
    return out.pick(
        f"{out.inner_loop()} {{ if (v[i] < 0.4013) continue; {first} if (i > 4 && u[i] > 0.8013) break; {second} }}",
        f"{out.inner_loop()} switch ((i + k) % 4) {{ case 0: {first} case 1: {second} break; case 3: s = cos(s); }}",
        f"{{ int i = 2; double sum = 0; do {{ {first} sum += fabs({array}[i]); }} "
        "while (++i < n - 2 && sum < 2.013); }",
        f"{{ int i = 2; for (;;) {{ while (i % 3) {{ {first} if (++i >= n - 3) goto {label}; }} {second} i++; }} }} "
        f"{label}:;",
        f"{{ int i = 2; if (k % 2) goto {label}; while (i < n - 2) {{ {first} {label}: {second} i++; }} }}",
        f"if ({array}[k] > 1.6013) return s * u[1];",
    )


def vector(out: Writer) -> str:
    out.headers.add("vector")
    to, source = out.two_arrays()
    fill = out.pick(
        f"std::vector<double> t({source}, {source} + n);",
        f"std::vector<double> t; for (int i = 0; i < n; i++) t.push_back({out.formula(f'{source}[i]', 's')});",
        f"std::vector<double> t(2, s); t.resize(n, {source}[k]); t[5] = {source}[3];",
    )
    change = out.pick(
        f"for (double &each : t) each = {out.formula('each', 's')};",
        f"std::vector<double> next = t; for (int j = 0; j < n / 4; j++) {{ {out.inner_loop()} next[i] = "
        f"{out.value('t')}; {out.pick('t.swap(next);', 't = next;', 'std::swap(t, next);')} }}",
        "t.erase(t.begin() + k); t.insert(t.begin() + 4, s);",
        f"std::vector<std::vector<double>> rows(3, t); {out.inner_loop()} rows[i % 3][i] = {out.value('rows[k % 3]')}; "
        "t = rows[2];",
    )
    return f"{{ {fill} {change} {out.inner_loop()} {to}[i] = {out.value('t')}; }}"


def classes(out: Writer) -> str:
    base, derived = out.new_name("Base"), out.new_name("Derived")
    out.definitions.append(
        f"struct {base} {{ double m; {base}(double m) : m(m) {{}} virtual ~{base}() {{}}\n"
        f"  virtual double of(double a) {{ return m = {out.formula('a', 'm')}; }} }};\n"
        f"struct {derived} : {base} {{ using {base}::{base};\n"
        f"  double of(double a) override {{ return {out.formula('m', 'a')}; }} }};"
    )
    array = out.pick(*ARRAYS)
    return out.pick(
        f"{{ {base} *law = k % 2 ? new {base}(s) : new {derived}(s); "
        f"{out.inner_loop()} {array}[i] = law->of({out.element(*ARRAYS)}); delete law; }}",
        f"{{ auto step = [&, s](int i) {{ {array}[i] = {out.value(*ARRAYS)}; }}; {out.inner_loop()} step(i); }}",
    )


# A kind that stands more than once is drawn more often.
IN_C: list[Statement] = [loop, loop, loop, grid, recurrence, pointer_walk, mixed_pointer, call, call, recursion]
IN_C += [function_pointer, copy, copy, swap, swap, temporary, global_variable, structs, struct_of_pointers, branches]
