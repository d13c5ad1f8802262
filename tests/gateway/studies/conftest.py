import json

import pytest
from click.testing import CliRunner

from gateway.cli import main


class Study:
    """Runs a command on a file that holds the lines given."""

    def __init__(self, path):
        self.path = path

    def run(self, command, lines, *options):
        self.path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        arguments = [command, str(self.path), *map(str, options)]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    def json(self, command, lines, *options):
        result = self.run(command, lines, "--json", *options)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def refusal(self, command, lines, *options):
        result = self.run(command, lines, *options)
        assert result.exit_code != 0
        return result.stderr


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "data.csv")
