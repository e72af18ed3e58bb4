"""One examination serves every command and every way of reading a table, and tells all that it finds."""

import pytest

import targetif
from targetif.experiment import DesignError
from tests.promise import exports
from tests.promise.exports import FLAGS, ROLES, agrees, commands, result, searched, written

SOUND = exports.sound()
FAULTY = {
    "three faults": exports.with_three_faults(),
    "waves": exports.in_waves("wave"),
    "unnamed waves": exports.in_waves(),
    "outlier": SOUND.assign(sales=SOUND.sales.mask(SOUND.index == 2900, 5e6)),
}


@pytest.fixture
def policy(tmp_path):
    """It reads every feature that any of the tables has, as a search may."""

    def write(table):
        others = {"wave": ' and wave is "spring"', "clicked": " and clicked is 1"}
        clauses = "".join(clause for name, clause in others.items() if name in table)
        (path := tmp_path / "mail.policy").write_text(
            f"Target a customer if balance is above 500{clauses}.\n"
        )
        return path

    return write


def test_all_faults_are_reported_at_once_and_one_remedy_from_each_gives_the_true_gain(cli, tmp_path):
    stop = searched(cli, tmp_path, FAULTY["three faults"])
    assert "has 3 faults" in stop.err
    remedies = commands(stop)
    shared = remedies[0].index("--json") + 1
    assert [cli(*command).status for command in remedies] == [2, 2, 2]
    found = result(cli(*remedies[0][:shared], *(word for it in remedies for word in it[shared:])))
    assert agrees(found["holdout"]["gain_over_nobody"], exports.SOUND_GAIN)


@pytest.mark.parametrize("fault", FAULTY)
@pytest.mark.parametrize("command", ["search", "evaluate", "compare", "uplift"])
def test_every_command_stops_on_what_check_finds(cli, tmp_path, policy, command, fault):
    path = written(table := FAULTY[fault], tmp_path)
    checked = targetif.check(targetif.Experiment(path, **ROLES))
    stop = cli(command, *([policy(table)] if command == "evaluate" else []), path, *FLAGS)
    assert (stop.status, stop.out) == (2, "")
    assert checked.findings
    assert [it.problem for it in checked.findings if it.problem not in stop.err] == []


@pytest.mark.parametrize("fault", FAULTY)
def test_batches_give_the_findings_of_memory(tmp_path, policy, fault):
    table = FAULTY[fault]
    expected = targetif.check(targetif.Experiment(table, **ROLES)).findings
    batched = exports.in_batches(table, tmp_path)
    assert len(batched.sample) < 0.6 * len(table)
    with pytest.raises(DesignError) as stop:
        targetif.evaluate(targetif.load(policy(table)), batched)
    for findings in stop.value.findings, targetif.check(batched).findings:
        assert [it.problem for it in findings] == [it.problem for it in expected]


def test_a_cell_in_a_late_batch_is_named_by_its_row_in_the_file(tmp_path):
    (problem,) = targetif.check(exports.in_batches(FAULTY["outlier"], tmp_path)).problems
    assert "5,000,000 in row 2,901" in problem


def test_the_remedies_are_keywords_in_python():
    with pytest.raises(DesignError, match=r"Experiment\(\.\.\., cluster='customer_id'\)") as stop:
        targetif.find_policy(targetif.Experiment(FAULTY["three faults"], **ROLES))
    assert {it.question for it in stop.value.findings} == {"rows", "columns", "outcome"}
    mended = {
        name: value
        for finding in stop.value.findings
        for remedy in finding.remedies
        for name, value in remedy.options.items()
    }
    assert targetif.check(targetif.Experiment(FAULTY["three faults"], **ROLES, **mended)).problems == ()


@pytest.mark.parametrize("command", ["check", "search", "evaluate"])
def test_every_result_says_which_value_was_treated(cli, tmp_path, policy, command):
    run = cli(command, *([policy(SOUND)] if command == "evaluate" else []), written(SOUND, tmp_path), *FLAGS)
    assert run.status == 0 and 'Treated: mailed is "1". Control: "0".' in run.out


@pytest.mark.parametrize(
    ("table", "options", "gap"),
    [
        (SOUND.drop(columns="customer_id"), [], "several rows"),
        (SOUND.assign(sales=SOUND.sales + SOUND.tenure), [], "tenure came before"),
        (SOUND.assign(opened=SOUND.mailed * (SOUND.index % 2)), ["--ignore", "opened"], "Whether opened"),
    ],
    ids=["no id", "close column", "ignored column"],
)
def test_check_says_what_it_did_not_examine(cli, tmp_path, table, options, gap):
    run = cli("check", written(table, tmp_path), *FLAGS, *options)
    assert run.status == 0 and "No sign of a fault in this experiment" not in run.out
    assert gap in run.out.partition("Not examined")[2]


def test_check_clears_an_experiment_that_it_could_examine_in_full(cli, tmp_path):
    run = cli("check", written(SOUND, tmp_path), *FLAGS, "--features", "tenure,balance", "--propensity", 0.5)
    assert run.status == 0 and "No sign of a fault in this experiment" in run.out
    assert "Not examined" not in run.out
