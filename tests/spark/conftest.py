import pytest

from tests.spark.sessions import session


@pytest.fixture(scope="package")
def spark(tmp_path_factory):
    """One session for all these tests. Their group keeps them in one process, so Java starts once."""
    with session("local[2]", tmp_path_factory.mktemp("spark")) as started:
        yield started
