"""The state of one program while it is written, and the expressions that all its statements share."""

from random import Random

ARRAYS = ("u", "v", "w")
# All stay within [-3, 3] and change slowly, so that long chains of them keep differences accurate.
FORMULAS = (
    "sin({a}) * cos({b}) + 0.3",
    "0.5 * sin({a} * {b}) + 0.4",
    "{a} / (1.5 + square({b})) + 0.4",
    "tanh(0.6 * {a} - 0.3 * {b})",
    "0.5 * {a} + 0.3 * {b}",
    "sqrt(1 + 0.2 * square({a}) + 0.1 * square({b}))",
    "exp(-0.3 * square({a})) * cos({b})",
    "0.4 * log(2 + square({a})) + 0.2 * {b}",
    "pow(2 + sin({a}), 0.3 * cos({b}))",
    "0.7 * fmax({a}, 0.8 * {b} + 0.013)",
    "({a} > 0.9013 ? sin({b}) : 0.4 * {a})",
    "0.6 * fabs({a} - 0.5 * {b} + 0.017)",
)


class Writer:
    """`u`, `v` and `w` always point to three different arrays of n numbers. `s` is a number, and `k` the time step."""

    def __init__(self, random: Random, is_cxx: bool) -> None:
        self.random = random
        self.is_cxx = is_cxx
        self.headers: set[str] = set()
        self.definitions: list[str] = []
        self._names = 0

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def new_name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def two_arrays(self) -> list[str]:
        return self.random.sample(ARRAYS, 2)

    def formula(self, a: str, b: str) -> str:
        return self.pick(*FORMULAS).format(a=a, b=b)

    def element(self, *arrays: str) -> str:
        """Return an element near i, which must lie in 2 <= i < n - 2."""
        index = self.pick("i", "i", "i - 1", "i + 1", "i - 2", "i + 2", "n - 1 - i", "k", "0", "(3 * i + k) % n")
        return f"{self.pick(*arrays)}[{index}]"

    def value(self, *arrays: str) -> str:
        """Return a formula of elements near i, and at times of `s` or of a constant."""
        second = self.pick(self.element(*arrays), self.element(*arrays), self.element(*arrays), "s", "c[i]")
        return self.formula(self.element(*arrays), second)

    def inner_loop(self) -> str:
        """Return the head of a loop that keeps i away from the ends."""
        return self.pick(
            *3 * ["for (int i = 2; i < n - 2; i++)"],
            "for (int i = n - 3; i >= 2; i--)",
            "for (int i = 2; i < n - 2; i += 2)",
            "for (int i = 2 + k; i < n - 2; i++)",
            "for (long i = 2; i < N - 2; i++)",
            "for (int i = 2; i < 5; i++)",
        )

    def define_function(self, result: str, parameters: str, body: str, stem: str = "helper") -> str:
        """Add a function to the program, and return its name. In the body, SELF stands for that."""
        name = self.new_name(stem)
        kind = self.pick("static", "static NOINLINE", "NOINLINE", "static inline")
        self.definitions.append(f"{kind} {result} {name}({parameters}) {{\n{body.replace('SELF', name)}\n}}")
        return name
