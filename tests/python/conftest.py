import gputime
import pytest


@pytest.fixture(autouse=True)
def empty_pool():
    gputime.reset()
    yield
    assert gputime.here() == 0, "the test left a region on the stack"
