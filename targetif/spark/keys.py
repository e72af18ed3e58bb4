"""A key for each row of a DataFrame, by which it draws its lots for the holdout, the folds and the sample.

Keys follow from what the rows hold, so no partitioning or order changes them. Rows that agree in all but the
outcome are numbered, or they would all fall on one side. No two rows then share a key, so their lots are
independent of each other and of every outcome.
"""

from pyspark.sql import Column, DataFrame, Window, types
from pyspark.sql import functions as F

from targetif.compiler.cells import SPACES
from targetif.spark.columns import named, storage_of

KEY, GROUP = "key", "group"

# The sums of fewer clusters than this may travel. More are shuffled, so that each lies in one batch.
_FEW_CLUSTERS = 1000


def keyed(frame: DataFrame, outcome: str, cluster: str | None) -> tuple[DataFrame, bool]:
    """The columns, named by their places, and `KEY`; and whether each cluster is one run of a `GROUP`."""
    places = {name: str(place) for place, name in enumerate(frame.columns)}
    kinds = {name: frame.schema[name].dataType for name in sorted(places)}
    hashed = [_hashable(named(name), kind) for name, kind in kinds.items() if name != outcome]
    rows = frame.select(
        *(_plain(named(name), kinds[name]).alias(place) for name, place in places.items()),
        # Spark's hash passes over a null, so alone it would not tell which column that was in.
        F.xxhash64(*(part for cell in hashed for part in (cell.isNull(), cell))).alias(KEY),
    )
    copy = F.lit(1)
    # Numbering shuffles whole rows. This check shuffles only their hashes.
    if not rows.groupBy(KEY).count().where("count > 1").isEmpty():
        copy = F.row_number().over(Window.partitionBy(KEY).orderBy(named(places[outcome])))
    rows = rows.withColumn(KEY, F.xxhash64(KEY, copy))
    if cluster is None:
        return rows, False
    rows = rows.withColumn(
        GROUP, F.xxhash64(F.lower(F.btrim(named(places[cluster]).cast("string"), F.lit(SPACES))))
    )
    if rows.select(F.approx_count_distinct(GROUP)).collect()[0][0] < _FEW_CLUSTERS:
        return rows.drop(GROUP), False
    return rows.repartition(GROUP).sortWithinPartitions(GROUP), True


def _hashable(cell: Column, kind: types.DataType) -> Column:
    return cell.cast("string") if storage_of(kind) in (None, "text") else cell


def _plain(cell: Column, kind: types.DataType) -> Column:
    """No more than a clause can see: a timestamp's day in the session's zone, and whether a list is there."""
    if (storage := storage_of(kind)) is None:
        return F.when(cell.isNotNull(), F.lit(b""))
    return cell.cast({"timestamp": "date", "text": "string"}.get(storage, kind))
