import numpy as np
import pytest

from targetif.experiment import score
from targetif.search.denoise.signals import read_evidence
from targetif.search.options import SearchOptions
from targetif.search.training import train
from tests.experiment.worlds import simulate
from tests.search.worlds import customers, experiment, planted, with_effect


def trained(rows):
    return train(rows, rows, SearchOptions())


def error(gains, truth):
    return np.sqrt(np.mean((gains - truth) ** 2))


@pytest.mark.parametrize("kind", ["revenue", "conversion", "continuous"])
@pytest.mark.parametrize(
    "options", [{}, {"goal": "minimize"}, {"margin": 2, "cost": 1, "redemption_cost": 3}]
)
def test_the_parts_add_up_to_the_unbiased_gains(kind, options):
    rows = simulate(kind, 3000, rate=0.1, share=0.7).experiment(**options)
    scores = score(rows)
    evidence = read_evidence(rows, scores)
    parts = evidence.known + evidence.excess + sum(signal.readings for signal in evidence.signals)
    assert parts == pytest.approx(scores.gains)


@pytest.mark.parametrize("kind", ["revenue", "conversion", "continuous"])
def test_denoised_gains_are_nearer_the_truth_than_any_constant(kind):
    world = simulate(kind, 20_000, rate=0.15)
    assert error(trained(world.experiment()).gains, world.gains) < 0.6 * world.gains.std()


def test_a_smooth_effect_is_followed():
    table = customers(8000)
    effect = (table["age"] - 48) / 30 + (table["spend"] - 100) / 150
    assert error(trained(experiment(with_effect(table, effect))).gains, effect) < 0.25 * effect.std()


def test_a_weak_step_is_found_beside_a_strong_one():
    table = customers(12_000)
    table |= {
        f"x{index}": line for index, line in enumerate(np.random.default_rng(4).normal(size=(8, 12_000)))
    }
    weak = (table["x0"] > 0) & (table["x1"] > 0) & (table["member"] == 1)
    strong = (table["x2"] > 0) & (table["spend"] > 100)
    gains = trained(experiment(with_effect(table, 6.0 * strong + 1.5 * weak))).gains
    assert gains[weak & ~strong].mean() - gains[~weak & ~strong].mean() == pytest.approx(1.5, abs=0.4)


def test_an_effect_on_basket_size_alone_is_found():
    table, random = customers(20_000), np.random.default_rng(1)
    treated, bought = random.random((2, 20_000)) < [[0.5], [0.2]]
    lift = np.where(table["member"] == 1, 1.5, 1.0)
    table |= {"w": treated, "y": bought * np.where(treated, lift, 1) * random.lognormal(-0.125, 0.5, 20_000)}
    assert error(trained(experiment(table)).gains, 0.2 * (lift - 1)) < 0.025


def test_a_group_that_buys_more_in_both_arms_is_not_taken_to_respond():
    table, _ = planted(6000)
    table = with_effect(table, 0.5)
    table["y"] += 0.25 * ((table["age"] > 48) & (table["spend"] > 100) & (table["member"] == 1))
    assert error(trained(experiment(table)).gains, 0.5) < 0.06


def test_rows_that_do_not_count_leave_no_trace():
    table, _ = planted()
    training, half = trained(experiment(table)), np.arange(3000) < 1500
    (signal,) = training.evidence[0].signals
    before = training.learned_from(half).gains
    signal.readings[~half] += 100 * table["member"][~half]
    assert training.learned_from(half).gains == pytest.approx(before)
    assert training.learned_from(~half).gains.max() > 50


def test_copies_of_a_row_in_one_cluster_are_not_taken_for_evidence():
    table = with_effect(customers(600), 0.0) | {"home": np.arange(600)}
    copies = {name: np.repeat(cells, 12) for name, cells in table.items()}
    once, clustered = (trained(experiment(it, cluster="home")) for it in (table, copies))
    assert clustered.standard_error == pytest.approx(once.standard_error, rel=0.1)
    assert clustered.gains.std() < 0.5 * trained(experiment(copies, ignore="home", before="*")).gains.std()


def test_an_outcome_without_noise():
    table, helped = planted(noise=0)
    assert np.mean((trained(experiment(table)).gains > 0) == helped) > 0.97
    assert trained(experiment(with_effect(table, 2.0, noise=0))).gains == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("count", [6, 60])
def test_a_faint_pure_interaction_is_seen_even_where_columns_are_screened(count):
    values = np.random.default_rng(3).uniform(-1, 1, (count, 12_000)).round(2)
    effect = 0.14 * np.sign(values[1] * values[4])
    table = {f"x{index}": line for index, line in enumerate(values)}
    assert error(trained(experiment(with_effect(table, effect))).gains, effect) < 0.5 * effect.std()


def test_an_effect_that_rises_toward_both_ends_of_a_column_is_followed():
    table = customers(8000)
    effect = np.abs(table["spend"] - 100) / 100
    assert error(trained(experiment(with_effect(table, effect))).gains, effect) < 0.2 * effect.std()


def test_offers_lend_each_other_the_evidence_for_a_group():
    """The third offer's own rows show the group too faintly, at about two standard errors."""
    table, random = customers(12_000), np.random.default_rng(8)
    arm, group = random.integers(4, size=12_000), (table["age"] > 48) & (table["spend"] > 100)
    sizes = np.array([0, 0.8, -0.6, 0.15])
    table |= {"w": arm, "y": 5 + sizes[arm] * group + random.normal(size=12_000)}
    together = trained(experiment(table, control=0, margin=1, cost={1: 0, 2: 0, 3: 0})).gains
    assert together[group].mean(axis=0) - together[~group].mean(axis=0) == pytest.approx(sizes[1:], abs=0.12)
    third = {name: cells[arm % 3 == 0] for name, cells in table.items()}
    alone = trained(experiment(third, control=0)).gains
    assert error(together[:, 2], 0.15 * group) < 0.7 * error(alone, 0.15 * group[arm % 3 == 0])
