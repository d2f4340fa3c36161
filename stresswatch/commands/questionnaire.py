"""`stresswatch questionnaire`. It takes no settings, and so has no way to the store."""

from collections.abc import Callable, Mapping
from pathlib import Path

import click
import numpy as np

from streams.errors import InputError
from streams.sources import ReadOptions
from stresswatch import study
from stresswatch.commands.reading import reading_options
from stresswatch.commands.topic_options import Finding, finding_options
from stresswatch.extras import needing
from stresswatch.printing import echo_lines, echo_table
from trainer.questionnaire import erisk, estimation, metrics, simulation
from trainer.questionnaire.form import Answers, Form

_CAUTION = "These are estimates for a study whose participants consented. They diagnose nobody."
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PEOPLE = click.Path(exists=True, path_type=Path)

_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
_form = click.option(
    "--form",
    default="ede-q",
    show_default=True,
    callback=lambda context, parameter, name: Form.load(name),
    help="The questionnaire: ede-q, phq-9 or a TOML file.",
)


def _classifier_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--weights", type=_FILE, help="TabPFN's checkpoint.  [default: the hub's]")(
        command
    )
    kinds = click.Choice(["tabpfn", "ordinal"])
    return click.option("--classifier", type=kinds, default="tabpfn", show_default=True)(command)


@click.group()
def command() -> None:
    """Estimate questionnaire answers from posts, offline, for a study whose participants consented.

    PEOPLE is a folder with one eRisk XML file for each person, or a file of posts with authors. ANSWERS
    has one line for each person: the id, then the answers. Nothing here reads the store.
    """


@command.command()
@click.argument("people", type=_PEOPLE)
@click.option("--train", type=_PEOPLE, required=True, metavar="PEOPLE", help="The people to learn from.")
@click.option("--answers", type=_FILE, required=True, metavar="ANSWERS", help="Their answers.")
@_as_json
@_form
@_classifier_options
@finding_options
@reading_options
def estimate(
    people: Path,
    train: Path,
    answers: Path,
    as_json: bool,
    form: Form,
    classifier: str,
    weights: Path | None,
    finding: Finding,
    read_options: ReadOptions,
) -> None:
    """Print the estimated answers of PEOPLE as an answer file, or in JSON with the scales' scores."""
    with needing("topics"):
        known, given = study.read_answered(train, answers, form, read_options)
        estimation.require_enough(len(known))
        new = study.read_people(people, read_options)
        if not as_json:
            erisk.check_ids(new)
        if both := len(known.keys() & new.keys()):
            click.echo(
                f"{both} of the ids are in --train too. The same people would score too well.", err=True
            )
        learner = _open_classifier(classifier, weights, form, finding)
        writings = [*known.values(), *new.values()]
        encoded = study.encode(writings, finding.open_encoder(sum(map(len, known.values()))))
        topics = estimation.topics_of(encoded[: len(known)], finding.recipe)
        shares = estimation.distributions(topics, encoded)
        estimates = estimation.estimate(learner, shares[: len(known)], given, shares[len(known) :])
    if as_json:
        scores = form.scores(estimates)
        lines = [
            {
                "id": person,
                "answers": dict(zip(form.items, estimates[row].tolist(), strict=True)),
                "scales": {name: round(float(values[row]), 4) for name, values in scores.items()},
                "posts": len(texts),
                "classifier": classifier,
            }
            for row, (person, texts) in enumerate(new.items())
        ]
        echo_lines(lines)
    else:
        click.echo(erisk.answer_lines(list(new), estimates), nl=False)
    click.echo(f"Classifier: {classifier}, on {len(topics.words)} topics. {_CAUTION}", err=True)


@command.command()
@click.argument("estimates", type=_FILE)
@click.argument("answers", type=_FILE)
@click.option("--train-answers", type=_FILE, help="The answers for the average baseline.  [default: ANSWERS]")
@_as_json
@_form
def score(estimates: Path, answers: Path, train_answers: Path | None, as_json: bool, form: Form) -> None:
    """Score ESTIMATES against the true ANSWERS, beside the baselines. Lower is better."""
    estimated, true = erisk.read_answers(estimates, form), erisk.read_answers(answers, form)
    study.require_same(estimated, estimates, true, answers)
    known = erisk.read_answers(train_answers, form) if train_answers else true
    baselines = metrics.baselines(form, erisk.in_order(known, known), len(true))
    runs = {"estimates": erisk.in_order(estimated, true)} | baselines
    _echo_errors(form, erisk.in_order(true, true), runs, as_json)
    if not train_answers:
        click.echo("With no --train-answers, the average baseline has seen the true answers.", err=True)


@command.command()
@click.argument("people", type=_PEOPLE)
@click.argument("answers", type=_FILE)
@click.option("--folds", type=click.IntRange(2), default=5, show_default=True)
@click.option("--shuffle", is_flag=True, help="A control: deal the answers out to the people at random.")
@_as_json
@_form
@_classifier_options
@finding_options
@reading_options
def validate(
    people: Path,
    answers: Path,
    folds: int,
    shuffle: bool,
    as_json: bool,
    form: Form,
    classifier: str,
    weights: Path | None,
    finding: Finding,
    read_options: ReadOptions,
) -> None:
    """Cross-validate by person, beside the baselines. Topics too are fitted without those held out."""
    with needing("topics"):
        known, given = study.read_answered(people, answers, form, read_options)
        estimation.require_enough(len(known))
        if shuffle:
            given = np.random.default_rng(finding.recipe.seed).permutation(given)
        learner = _open_classifier(classifier, weights, form, finding)
        encoded = study.encode(list(known.values()), finding.open_encoder(sum(map(len, known.values()))))
        runs = estimation.cross_validate(form, learner, encoded, given, finding.recipe, folds)
    _echo_errors(form, given, runs, as_json)
    click.echo(f"Classifier: {classifier}. {_CAUTION}", err=True)


@command.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--people", type=click.IntRange(8, 10_000), default=28, show_default=True, help="In each set.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def simulate(folder: Path, people: int, seed: int) -> None:
    """Write invented people with EDE-Q answers to a new FOLDER: train/, train.txt, test/ and test.txt."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Name a new folder.")
    chance = np.random.default_rng(seed)
    for part in ("train", "test"):
        simulation.simulate(people, chance, f"simulated_{part}").write(folder / part, folder / f"{part}.txt")
    click.echo(f"Wrote {2 * people} simulated people to {folder}.", err=True)


def _open_classifier(name: str, weights: Path | None, form: Form, finding: Finding) -> estimation.Classifier:
    from trainer.questionnaire.classifiers import Ordinal, tabpfn

    if name == "tabpfn":
        return tabpfn(weights, form.highest - form.lowest + 1, finding.recipe.seed)
    if weights:
        raise click.UsageError("--weights are TabPFN's. Leave them out with --classifier ordinal.")
    return Ordinal()


def _echo_errors(form: Form, true: Answers, runs: Mapping[str, Answers], as_json: bool) -> None:
    errors = {name: metrics.errors(form, true, estimates) for name, estimates in runs.items()}
    if as_json:
        lines = [{"run": name} | found for name, found in errors.items()]
        echo_lines(lines)
    else:
        rows = ([name, *(f"{value:.3f}" for value in found.values())] for name, found in errors.items())
        echo_table(["run", *errors["estimates"]], rows)
