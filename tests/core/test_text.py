import pytest

from rubric.core.text import duration, moment, number, percent, plain, signed, some


def test_plain_spells_out_what_steers_a_terminal_or_hides():
    assert plain("a\x1b[2J\x00\x9b\u202e\ud800\r\n\t") == r"a\x1b[2J\x00\x9b\u202e\ud800\r\n\t"


def test_plain_keeps_letters_and_on_request_lines():
    assert plain("Zoë 東京 🙂 \\") == "Zoë 東京 🙂 \\"
    assert plain("a\r\nb\tc\rd", lines=True) == "a\nb\tc\\rd"


@pytest.mark.parametrize(
    ("spell", "value", "text"),
    [
        (number, None, "-"),
        (number, 0, "0"),
        (number, 0.423, "0.42"),
        (number, 8.44, "8.4"),
        (number, 99.97, "100"),
        (number, 1250.4, "1,250"),
        (percent, 0, "0%"),
        (percent, 0.01, "<0.1%"),
        (percent, 6.0, "6%"),
        (percent, 99.99, ">99.9%"),
        (signed, 0.3, "+30%"),
        (signed, -0.001, "0%"),
        (signed, -0.25, "-25%"),
        (duration, 1.23, "1.2 s"),
        (duration, 185, "3 min 5 s"),
        (moment, "2026-01-02T05:04:05+02:00", "2026-01-02 03:04 UTC"),
        (moment, "", ""),
    ],
)
def test_figures(spell, value, text):
    assert spell(value) == text


def test_some_counts_the_rest():
    assert some(["a", "b"], 2) == "a, b"
    assert some(["a", "b", "c", "d"], 2) == "a, b and 2 more"
