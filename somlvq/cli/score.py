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
    ignore: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    include: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    keep_sealed: bool = False,
    retire: bool = False,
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
    include
        A column that is a feature, though it looks like none. May be repeated.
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
        id_column=id_column, ignore=ignore, include=include,
        keep_sealed=keep_sealed, retire=retire,
    )  # fmt: skip
    print(*table_verdict(results), sep="\n")
    say(f"The report is {out / 'report.html'}")


def formula(
    name: str | None = None,
    table: Path | None = None,
    /,
    *,
    out: Path | None = None,
    form: Path | None = None,
    constants: Path | None = None,
    params: str | None = None,
    channel: str | None = None,
    id_column: Annotated[str | None, Parameter(name="--id")] = None,
    jobs: int | None = None,
) -> None:
    """List the published formulas, show one, or apply one to a table or to images.

    Parameters
    ----------
    name
        The formula. Without it, all are listed.
    table
        A table of features or findings, or a manifest of images. Without it, the formula is shown.
    out
        The CSV of scores to write.
    form
        Write a CSV on which to fill in what the paper withholds.
    constants
        That form, filled in.
    params
        For images: a PyRadiomics YAML file with the paper's extraction settings.
    channel
        The channel or phase to read, if there are several.
    id_column
        The column that names the rows, if its name does not show it.
    jobs
        Worker processes; by default one for each core.
    """
    from somlvq.errors import InputError, raise_problems
    from somlvq.output import refuse_to_overwrite
    from somlvq.parallel import Workers, say
    from somlvq.radiomics.published import published_formula, published_formulas
    from somlvq.study.score_formula import apply_formula, with_constants, write_form

    if name is None:
        for each in published_formulas().values():
            gaps = sum(len(term.missing) for term in each.terms)
            print(f"{each.name:40}{f'{gaps} constants unpublished' if gaps else 'complete'}")
        return
    if (table is None) != (out is None):
        raise InputError(f"To apply it, give both: somlvq formula {name} TABLE --out scores.csv")
    chosen = published_formula(name)
    if constants:
        chosen = with_constants(chosen, constants)
    if form:
        write_form(chosen, form)
        say(f"Fill in the empty cells of {form}, and pass it as --constants.")
    if table is None or out is None:
        print(chosen.describe())
        return
    refuse_to_overwrite(out, *filter(None, [constants]))
    problems = apply_formula(
        chosen, table, out,
        channel=channel, id_column=id_column, parameters=params, workers=Workers(jobs),
    )  # fmt: skip
    print(chosen.describe())
    raise_problems(problems)
