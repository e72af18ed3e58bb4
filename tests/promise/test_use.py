"""`Use`: one copy of a team's definitions and exclusions."""

import pytest

import targetif
from targetif import ParseError

COMPANY = """
Count days in "America/Chicago".
Define "is loyal" as orders is at least 3.
Define "is new" as orders is 0.
Call spend "her spend", in dollars.
Treat -999 as missing in age.
Never target anyone if opted_out is missing or true.
Never target anyone if age is missing or below 18.
"""
POLICY = 'Use "company.vocabulary".\n\nTarget a customer if she is loyal and her spend is above $100.\n'
ROW = {"orders": 5, "spend": 200, "age": 30, "opted_out": False}


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes files beside the company's vocabulary, away from the working folder. Gives the last."""
    monkeypatch.chdir(tmp_path)

    def write(**texts):
        for name, text in ({"company_vocabulary": COMPANY} | texts).items():
            path = tmp_path / "team" / name.replace("__", "/").replace("_", ".")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return tmp_path / "team" / list(texts)[-1].replace("__", "/").replace("_", ".")

    return write


def rules(path):
    return [found.rule for report in targetif.lint_files(path).results for found in report.findings]


def test_every_statement_applies(files):
    policy = targetif.load(files(a_policy=POLICY))
    changes = [{}, {"orders": 1}, {"opted_out": True}, {"age": -999}]
    assert [policy.decide_one(ROW | change) for change in changes] == [True, False, False, False]
    assert policy.document.zone == "America/Chicago"


def test_exports_stand_alone_without_unused_words(cli, files, tmp_path):
    path = files(a_policy=POLICY)
    policy = targetif.load(path)
    assert (
        targetif.parse(cli("compile", path).out)
        == targetif.parse(cli("compile", path, "--to", "json").out)
        == policy
    )
    assert "is new" not in policy.to_english()
    assert targetif.parse(policy.to_english()).lint().findings == ()


def test_fmt_and_fix_keep_the_statement_and_leave_the_vocabulary_alone(cli, files):
    path = files(a_policy=POLICY.replace("is above $100", "> 100 and orders > 1").replace("Use", "use"))
    assert cli("lint", path, "--fix").status == cli("fmt", path).status == 0
    assert (path.read_text(), path.with_name("company.vocabulary").read_text()) == (POLICY, COMPANY)


def test_a_vocabulary_may_use_another_and_shared_statements_count_once(files):
    path = files(
        eu__eu_vocabulary='Use "../company.vocabulary". Never target anyone if country is missing.',
        eu__a_policy='Use "../company.vocabulary". Use "eu.vocabulary". '
        'Define "is loyal" as orders is at least 3.\n'
        "Target a customer if she is loyal.",
    )
    assert targetif.load(path).to_english().count("Never") == 3
    assert rules(path) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('Use "nowhere.vocabulary". Target everyone.', "There is no file"),
        ('Use "a.policy". Target everyone.', "only a vocabulary"),
        ('Use "empty.vocabulary". Target everyone.', "holds no statement"),
        ('Use "loop.vocabulary". Target everyone.', "uses itself"),
        ('Use "bad.vocabulary". Target everyone.', r"bad.vocabulary, line 2"),
        (POLICY + 'Define "is loyal" as vip.', "already has a meaning"),
        (POLICY + 'Count days in "UTC".', "counted in both"),
        (POLICY + 'Call height "age".', "would change what this vocabulary says|two ways"),
        (
            POLICY + 'Define "opted_out is missing or true" as vip.',
            "would change what this vocabulary says|two ways",
        ),
        (POLICY.rstrip(".\n"), "line 3.*full stop"),
    ],
)
def test_a_mistake_is_named(files, text, message):
    path = files(
        empty_vocabulary="",
        loop_vocabulary='Use "loop.vocabulary".',
        bad_vocabulary="\nNever target minors if a.",
        a_policy=text,
    )
    with pytest.raises(ParseError, match=message):
        targetif.load(path)
    assert not targetif.lint_files(path).results[0].ok


def test_text_without_a_file_has_no_folder_to_look_in():
    with pytest.raises(ParseError, match="has none"):
        targetif.parse(POLICY)


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        (POLICY, False),
        ("Target a customer if vip.", True),
        ("Target a customer if vip. Never target anyone if opted_out is missing or true.", True),
        (POLICY + "Treat 1 as missing in orders.", False),
        (
            "Target a customer if vip. Never target anyone if age is not at least 21 or opted_out is "
            "not false.",
            False,
        ),
        (
            "Target a customer if vip. Never target anyone if age is not at least 16 or opted_out is "
            "not false.",
            True,
        ),
    ],
)
def test_lint_fails_a_policy_that_leaves_out_a_never_rule_of_its_folder(cli, files, text, missing):
    path = files(a_policy=text)
    assert rules(path) == ["missing-never"] * missing
    assert (cli("lint", path).status, targetif.load(path).lint().ok) == (missing, not missing)


def test_a_treat_cannot_quietly_switch_a_shared_rule_off(files):
    path = files(
        company_vocabulary='Never target anyone if consent is "declined" or "revoked".',
        a_policy='Use "company.vocabulary". Treat "declined" as missing. Target everyone.',
    )
    assert "missing-never" in rules(path)


def test_a_used_vocabulary_is_guarded_in_any_folder(files):
    path = files(
        company_vocabulary="Never target anyone if age < 18.",
        eu__a_policy='Use "../company.vocabulary". Treat 0 as missing. Target everyone.',
    )
    assert rules(path) == ["missing-never"]


@pytest.mark.parametrize(
    ("shared", "own", "rule"),
    [
        ('Call idle "idle", in days.', 'Call idle "idle", in hours.', "idle is below 2"),
        ('Count days in "Asia/Tokyo".', "", "sent is within the last 2 days"),
    ],
)
def test_a_copy_of_a_rule_on_another_scale_is_not_that_rule(files, shared, own, rule):
    never = f" Never target anyone if {rule}."
    assert rules(files(company_vocabulary=shared + never, a_policy=own + never + " Target everyone.")) == [
        "missing-never"
    ]


def test_a_vocabulary_that_cannot_be_read_protects_no_one(files):
    assert rules(files(company_vocabulary="Never target", a_policy="Target everyone.")) == ["missing-never"]


def test_a_finding_in_a_used_statement_points_at_the_use(files):
    path = files(a_policy="# Ours.\n" + POLICY)
    (report,) = targetif.lint_files(path, protected="age").results
    assert [(found.rule, found.span.line) for found in report.findings] == [("protected-column", 2)]


@pytest.mark.parametrize(
    ("zone", "advice"), [("chicago", "America/Chicago"), ("EST", "Name a city"), ("../etc", "Name a city")]
)
def test_a_zone_is_a_place(zone, advice):
    with pytest.raises(ParseError, match=advice):
        targetif.parse(f'Count days in "{zone}". Target everyone.')
