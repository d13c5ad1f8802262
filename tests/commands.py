"""Runs `pondwatch` commands in this process."""

import json

from click.testing import CliRunner

from gateway.cli import main


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def pondwatch(*arguments):
    """What a command that must succeed prints."""
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def pondwatch_json(*arguments):
    return json.loads(pondwatch(*arguments, "--json"))


def refusal(*arguments):
    """What a command that must fail says."""
    result = invoke(*arguments)
    assert result.exit_code != 0, result.output
    return result.output
