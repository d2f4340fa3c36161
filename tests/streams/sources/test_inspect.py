import json

from click.testing import CliRunner

from stresswatch.cli import main

TABLE = "Export\nNr;Date;Worry\n1;01/02/2024 10:00;rent\n2;never;exams\n"
OPTIONS = ["--column", "text=Worry", "--column", "id=Nr", "--date-order", "dmy", "--time-zone", "+03:00"]


def inspect(*arguments, content=TABLE):
    return CliRunner().invoke(main, ["inspect", "-", *arguments], input=content)


def test_the_report_names_format_columns_rejects_and_zone():
    result = inspect(*OPTIONS)
    assert result.exit_code == 0
    for part in ("semicolons, header on line 2", "'Worry'", "2024-02-01T07:00:00Z", "line 4", "UTC+03:00"):
        assert part in result.stdout


def test_its_json_can_be_read_again():
    printed = inspect(*OPTIONS, "--json").stdout
    assert json.loads(printed)["text"] == "rent"
    assert inspect("--json", content=printed).stdout == printed


def test_mistakes_exit_with_the_next_step():
    for result, step in [
        (inspect(), "--column text=NAME"),
        (inspect("--column", "text=Worry"), "--date-order"),
        (inspect("--column", "Worry"), "FIELD=NAME"),
        (inspect(content='{"text": "rent"}'), "--column time=NAME"),
    ]:
        assert result.exit_code != 0 and step in result.output
