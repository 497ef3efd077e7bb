import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archstack.errors import InputError
from archstack.model.targets import parse_target
from bot import comment
from bot.commands import command_lines, parse
from bot.results import Problem, Result, Row
from bot.store import Job, Pull, PullId

TARGETS = [parse_target(name) for name in ("x86_64/generic", "zen3", "zen4", "zen4/cc80", "zen4/cc90", "neoverse_v1")]


@pytest.mark.parametrize(
    ("line", "selected"),
    [
        ("bot:build", [0, 1, 2, 3, 4, 5]),
        ("Bot: BUILD arc:ZEN3  ", [1]),
        ("bot: build architecture:x86_64-amd-zen[3-4]", [1, 2, 3, 4]),
        ("bot: build arch:amd arch:4 accel:cc(80|70)", [3]),
        ("bot: build repo:x instance:y on:arch=zen4 for:arch=x86_64/amd/zen4,accel=nvidia/cc90", [4]),
        ("bot: build for:arch=zen4,accel=nvidia/cc80+nvidia/cc90", [3, 4]),
        ("bot: build for:arch=aarch64-neoverse_v1 for:arch=zen4", [2, 5]),
    ],
)
def test_eessis_syntax_selects_targets(line, selected):
    assert list(filter(parse(line).selects, TARGETS)) == [TARGETS[index] for index in selected]


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("bot: biuld", "Did you mean 'build'"),
        ("bot:", "`bot: help` lists"),
        ("bot: build zen3", "such as arch:zen3"),
        ("bot: build arhc:zen3", "Did you mean 'arch'"),
        ("bot: build for:zen3", "Write it as arch="),
        ("bot: build for:arch=zne3", "Did you mean 'zen3'"),
        ("bot: build for:arch=zen3,accel=cc8", "no accelerator 'cc8'"),
        ("bot: build arch:[", "no regular expression"),
        ("bot: build arch:(.*)*x", "too intricate"),
        ("bot: build arch:" + ".*" * 20 + "!", "too intricate"),
        ("bot: build commit:abc", "at least 12 digits"),
        ("bot: build " + "a" * 500, "500 characters"),
    ],
)
def test_a_mistyped_command_gets_a_helpful_answer(line, phrase):
    with pytest.raises(InputError, match=re.escape(phrase)):
        parse(line)


def test_only_lines_that_start_with_the_word_are_commands():
    text = "bot: help \r\n> bot: build\r\n bot: deploy\r\nTry this:\r\n```\r\nbot: cancel\r\n```\r\nbot: status"
    assert command_lines(text) == ["bot: help", "bot: status"]


@given(st.lists(st.text("abcfor:=,+-/\\[](){}*?|09 ", max_size=12) | st.sampled_from(["arch:", "for:arch=", "jobid:"])))
def test_any_line_is_a_command_or_an_input_error(words):
    with contextlib.suppress(InputError):
        assert set(filter(parse("bot: build " + "".join(words)).selects, TARGETS)) <= set(TARGETS)


def rendered(text, rows=1):
    result = Result([Row(f"App{n}/1.0", TARGETS[0].path, "FAILED", note=text) for n in range(rows)])
    result.problems = [Problem.clipped(text, text, [text] * 30, text)] * rows
    pull = Pull(PullId("a/b", 1), "0" * 40, answers=[[text, text]] * 5)
    job = Job(pull.id, pull.head, TARGETS[0].path, state="failed", detail=text, encoded_result=result.encode())
    return comment.render("archstack", pull, {job.target: job}, TARGETS)


@given(st.lists(st.sampled_from(["`", "```", "\n", "\r", "\u2028", "|", "@all", "<img>", "[a](b)", "bot: deploy"])))
def test_a_pull_requests_text_stays_text_in_the_comment(pieces):
    text = rendered("".join(pieces))
    outside_code = re.sub(r"(?ms)^(`{3,})\n.*?\n\1$", "", text)
    assert not re.search(r"@|<img|\]\(|```", outside_code)
    assert {line.count("|") for line in outside_code.splitlines()} == {0, len(TARGETS) + 2}
    assert not re.search("(?m)^bot:", text)


def test_a_comment_of_any_build_fits_and_says_what_it_leaves_out():
    text = rendered("é" * 2000, rows=5000)
    assert len(text.encode()) < 65_536
    assert re.search(r"\d+ more rows are left out.*\d+ more failures are left out", text, re.DOTALL)
