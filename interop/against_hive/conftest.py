import pytest

from harness.hive_server import HiveServer


@pytest.fixture
def real_hive(postgres, tmp_path):
    with HiveServer(tmp_path / "real", postgres) as server:
        yield server
