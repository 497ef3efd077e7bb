"""Which optional instruction sets AArch64 code uses. Every instruction is one word, so bit masks tell."""

from collections.abc import Collection

# Flag in /proc/cpuinfo, mask, value, name. The first match counts. From the encoding tables of the Arm ARM.
_ENCODINGS = (
    ("sve", 0x1E000000, 0x04000000, "an SVE instruction"),
    ("lrcpc", 0x3FFFFC00, 0x38BFC000, "LDAPR"),
    ("atomics", 0x3F200C00, 0x38200000, "an LSE atomic operation"),
    ("atomics", 0x3FA07C00, 0x08A07C00, "CAS"),
    ("atomics", 0xBFA07C00, 0x08207C00, "CASP"),
    ("asimddp", 0x9FE0FC00, 0x0E809400, "a dot product"),
    ("aes", 0xFFFFCC00, 0x4E284800, "an AES instruction"),
    ("pmull", 0xBFE0FC00, 0x0EE0E000, "a 64-bit PMULL"),
    ("sha1", 0xFFE0CC00, 0x5E000000, "a SHA-1 instruction"),
    ("sha1", 0xFFFFEC00, 0x5E280800, "a SHA-1 instruction"),
    ("sha2", 0xFFE0CC00, 0x5E004000, "a SHA-256 instruction"),
    ("sha2", 0xFFFFFC00, 0x5E282800, "a SHA-256 instruction"),
)
# libgcc's unwinder holds `cntd x0`, and runs it only for frames of SVE code.
_READ_VECTOR_LENGTH = 0x04E0E3E0
# libgcc's out-of-line atomics test a flag with `cbz w16` just before each LSE instruction.
_GUARD_MASK, _GUARD = 0xFF00001F, 0x34000010


def first_uses(code: memoryview, address: int, allowed: Collection[str]) -> dict[str, str]:
    """Map each /proc/cpuinfo flag that the code needs, and that is not allowed, to its first instruction."""
    words = code[: len(code) // 4 * 4].cast("I")
    suspects = {word: match for word in set(words) if (match := _classify(word)) and match[0] not in allowed}
    uses: dict[str, str] = {}
    for index, word in enumerate(words if suspects else ()):
        if word in suspects:
            flag, name = suspects[word]
            if not (flag == "atomics" and index and words[index - 1] & _GUARD_MASK == _GUARD):
                uses.setdefault(flag, f"{name} at {address + 4 * index:#x}")
    return uses


def _classify(word: int) -> tuple[str, str] | None:
    matches = ((flag, name) for flag, mask, value, name in _ENCODINGS if word & mask == value)
    return None if word == _READ_VECTOR_LENGTH else next(matches, None)
