import pytest


@pytest.fixture
def table(tmp_path):
    """Writes lines to a file, and gives its path."""

    def table(lines):
        path = tmp_path / "data.csv"
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    return table
