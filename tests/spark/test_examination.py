"""The examination of a DataFrame finds what that of the same rows in memory does."""

import pyarrow as pa
import pytest

import targetif
from targetif.experiment import DesignError
from tests.promise import exports
from tests.promise.exports import ROLES
from tests.spark.sessions import on_one_worker

pytestmark = on_one_worker


def experiment_of(spark, table):
    frame = spark.createDataFrame(pa.Table.from_pandas(table)).repartition(2)
    return targetif.Experiment(frame, sample_rows=1500, **ROLES)


def test_a_search_reports_the_faults_that_it_would_in_memory(spark):
    table = exports.with_three_faults()
    expected = targetif.check(targetif.Experiment(table, **ROLES)).findings
    with pytest.raises(DesignError) as stop:
        targetif.find_policy(experiment_of(spark, table))
    assert len(expected) == 3
    assert [it.problem for it in stop.value.findings] == [it.problem for it in expected]
    assert stop.value.columns == ("clicked",)


def test_ids_show_waves_although_the_rows_have_no_order(spark):
    with pytest.raises(DesignError, match="changes with `customer_id`"):
        targetif.evaluate(targetif.parse("Target everyone."), experiment_of(spark, exports.in_waves()))
