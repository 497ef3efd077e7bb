from archstack.eb.failure import MAX_LINES, relevant_lines


def test_the_first_complaint_is_kept_when_a_parallel_build_buries_it():
    output = (
        ["cc -Werror=format a.c"] * 50 + ["a.c:3:1: error: expected ';'"] + ["cc b.c"] * 500 + ["make: *** Error 1"]
    )
    lines = relevant_lines("\n".join(output))
    assert (lines[0], lines[-1], len(lines)) == ("a.c:3:1: error: expected ';'", "make: *** Error 1", MAX_LINES)


def test_without_a_complaint_the_end_is_kept():
    assert relevant_lines("\n\n".join(map(str, range(100)))) == [str(number) for number in range(80, 100)]
