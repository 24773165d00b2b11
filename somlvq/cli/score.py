"""Commands for Rad-Scores: a study of any feature table, and the papers' own formulas."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter


def score(
    table: Path,
    /,
    *,
    label: str,
    out: Path,
    positive: str | None = None,
    recipe: Literal["default", "kidney-grade", "urothelial-pdl1", "testis-seminoma"] | None = None,
    id_column: Annotated[str | None, Parameter(name="--id")] = None,
    ignore: Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)] = (),
    keep_sealed: Annotated[bool, Parameter(negative=())] = False,
    retire: Annotated[bool, Parameter(negative=())] = False,
    settings: Path | None = None,
    seed: int | None = None,
    jobs: int | None = None,
) -> None:
    """Build and evaluate a Rad-Score on a table of features from any extractor.

    Parameters
    ----------
    table
        CSV or .xlsx, a row for each tumour. Columns named cohort, patient, site and exclude mean
        what they do in a manifest.
    label
        The column that holds the classes.
    out
        The folder for results.json and report.html.
    positive
        The class that sensitivity is about; by default the rarer one.
    recipe
        How features are selected and weighted.
    id_column
        The column that names the rows, if its name does not show it.
    ignore
        A column that is no feature. May be repeated.
    keep_sealed
        Do not evaluate the test rows yet. They can be spent on one model only.
    retire
        Move test rows that have been spent into development.
    settings
        A study.toml. Its evaluation, radscore and clinical tables apply.
    seed
        Starts every random choice.
    jobs
        Worker processes; by default one for each core.
    """
    from somlvq.parallel import Workers, say
    from somlvq.report.scorers_table import table_verdict
    from somlvq.settings.study import load_settings
    from somlvq.study.score import score_table

    chosen = load_settings(settings, positive=positive, seed=seed)
    if recipe:
        radscore = chosen.radscore.model_copy(update={"recipe": recipe})
        chosen = chosen.model_copy(update={"radscore": radscore})
    results = score_table(
        table, label, out, chosen, Workers(jobs),
        id_column=id_column, ignore=ignore, keep_sealed=keep_sealed, retire=retire,
    )  # fmt: skip
    print(*table_verdict(results), sep="\n")
    say(f"The report is {out / 'report.html'}")
