import pytest

from tests.gateway.web.staged import serving


@pytest.fixture
def site(tmp_path):
    with serving(tmp_path) as site:
        yield site
