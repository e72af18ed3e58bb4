"""Policies as Notepad saves them, and as Word retypes them."""

import pytest

import targetif
from targetif.errors import PolicyError

CLEAN = """# Köln, and beyond
Define "isn't new" as newbie is false.
Target a customer if she isn't new and city is one of "O'Fallon", "New York"
and balance is above -5 and joined is before 2024-01-31.
Never target anyone if opted_out is missing or true.
Example: opted_out is true: don't target.
"""
WORD = """# Köln, and beyond
Define “isn’t new” as newbie is false.\x20
Target a customer if:\tshe isn’t new
And city is one of “O’Fallon”, “New\xa0York”\x0band balance is above\xa0–5
And joined is before 2024–01–31.\xa0 Never target anyone if opted_out is missing or true.
\x0c
Example: opted_out is true: don’t target."""
NOTEPAD = {
    "UTF-8": lambda text: text.encode(),
    "UTF-8 with BOM": lambda text: text.encode("utf-8-sig"),
    "ANSI": lambda text: text.encode("cp1252"),
    "UTF-16 LE": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "UTF-16 BE": lambda text: f"\ufeff{text}".encode("utf-16-be"),
}


@pytest.mark.parametrize("encoding", NOTEPAD)
@pytest.mark.parametrize(
    "text", [CLEAN, WORD, targetif.parse(CLEAN).to_json()], ids=["clean", "Word", "JSON"]
)
def test_it_is_the_same_policy_to_every_command(cli, tmp_path, text, encoding):
    path = tmp_path / "mail.policy"
    path.write_bytes(NOTEPAD[encoding](text.replace("\n", "\r\n")))
    assert cli("compile", path).out == targetif.parse(CLEAN).to_english()
    assert cli("lint", path, "--strict") == (0, "No problems in 1 file.\n", "")
    assert cli("test", path).out.endswith("1 passed\n")
    assert cli("fmt", path).status == (2 if text[0] == "{" else 0)
    assert targetif.load(path) == targetif.parse(CLEAN)


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("x is ‘O’Fallon’", 'x is "O\'Fallon"'),
        ("x is „Köln“", 'x is "Köln"'),
        ("x is ”Malmö”", 'x is "Malmö"'),
        ("x is exactly «\xa0Le Mans\u202f»", 'x is exactly "Le Mans"'),
        ("x is “E‑Mail”", 'x is "E-Mail"'),
        ("x is on 2024‑01‑31", "x is on 2024-01-31"),
        ("x is above −$5", "x is above -5"),
        ("x is above 5\xa0€", "x is above 5"),
    ],
)
def test_other_keyboards_and_languages(written, typed):
    assert targetif.parse(f"Target a customer if {written}.") == targetif.parse(
        f"Target a customer if {typed}."
    )


def test_straight_quotes_keep_every_character():
    policy = targetif.parse('Target a customer if x is "O’Fallon,".')
    assert [policy.decide_one({"x": cell}) for cell in ("O’Fallon,", "O'Fallon,")] == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Target a customer if x is “Web,” or y.", "Move it after the closing quote"),
        ("Target a customer if x is “Web.”", "outside any quotes"),
        ("Target a customer if x is 1–5.", "between 1 and 5"),
        ("Target a customer if spe\xadnd is 5.", r"invisible character here, \\xad"),
        ("Target a customer if x\u200bor y.", r"invisible character here, \\u200b"),
        ("Target a customer if ‘total spend’ is 5.", "`total spend`"),
        ('Target a customer if x is "K\udcf6ln".', "half of a character"),
        ("{\\rtf1\\ansi Target everyone.}", "Save it as plain text"),
        ("PK\x03\x04\x14\x00", "Save it as plain text"),
    ],
)
def test_what_cannot_be_read_safely_names_its_cause(text, message):
    with pytest.raises(PolicyError, match=message):
        targetif.parse(text)
