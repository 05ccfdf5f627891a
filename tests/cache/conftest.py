import pytest
from projects import Project


@pytest.fixture
def project(engine, tmp_path, name):
    return Project(engine, tmp_path / "project", name)
