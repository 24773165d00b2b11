"""Every setting of a study, and its form as study.toml."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from somlvq.errors import InputError, Problem, ProblemsError
from somlvq.output import write_text
from somlvq.settings.classifier import PAPER, LvqSettings, SomSettings
from somlvq.settings.evaluation import EvaluationSettings
from somlvq.settings.preparation import CalibrationSettings, RegistrationSettings
from somlvq.settings.scorers import ClinicalSettings, RadScoreSettings
from somlvq.settings.section import Section

PRESETS: dict[str, dict[str, Any]] = {"paper": PAPER}
Baseline = Literal["volume", "histogram", "radscore", "clinical"]


class Settings(Section):
    """Every setting of this study. Pass the file to `somlvq train --settings` to repeat it."""

    seed: int = Field(default=0, ge=0, lt=2**32, description="Starts every random choice.")
    positive: str | None = Field(
        default=None, description="The class that sensitivity is about; if unset, the rarer one."
    )
    channels: tuple[str, ...] | None = Field(
        default=None, min_length=1, description="The channels to use; if unset, all."
    )
    baselines: tuple[Baseline, ...] = Field(
        default=("volume", "histogram", "radscore"),
        description='Any of "volume", "histogram", "radscore" and "clinical".',
    )
    registration: RegistrationSettings = RegistrationSettings()
    calibration: CalibrationSettings = CalibrationSettings()
    som: SomSettings = SomSettings()
    lvq: LvqSettings = LvqSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    radscore: RadScoreSettings = RadScoreSettings()
    clinical: ClinicalSettings = ClinicalSettings()

    @field_validator("channels", "baselines", mode="before")
    @classmethod
    def _from_comma_list(cls, value: Any) -> Any:
        names = value.split(",") if isinstance(value, str) else value
        if not isinstance(names, list | tuple):
            return value
        names = list(dict.fromkeys(str(name).strip().lower() for name in names))
        return [] if names == ["none"] else [name for name in names if name]

    @field_validator("positive", mode="before")
    @classmethod
    def _label_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int) else value

    @model_validator(mode="after")
    def _clinical_needs_columns(self) -> Self:
        if "clinical" in self.baselines and not self.clinical.columns:
            raise ValueError(
                "the clinical baseline uses only the manifest columns that you name. Add to the "
                'settings, for instance: [clinical] columns = ["age", "sex"]'
            )
        return self


def load_settings(path: Path | None = None, preset: str | None = None, **options: Any) -> Settings:
    """Options that are not None override the file, which overrides the preset."""
    if preset is not None and preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. The presets are: {', '.join(PRESETS)}.")
    values = _merged(PRESETS[preset] if preset else {}, _read_toml(path) if path else {})
    values |= {name: value for name, value in options.items() if value is not None}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        place = f"Settings ({path})" if path else "Settings"
        raise ProblemsError(Problem(None, place, _explain(f)) for f in error.errors()) from None


def write_settings(settings: Section, path: Path) -> None:
    """Write every setting under its description."""
    import tomlkit

    def fill(table: Any, section: Section) -> Any:
        table.add(tomlkit.comment(type(section).__doc__ or ""))
        values = section.model_dump(mode="json")
        for name, field in type(section).model_fields.items():
            if isinstance(inner := getattr(section, name), Section):
                table.add(name, fill(tomlkit.table(), inner))
                continue
            table.add(tomlkit.nl()).add(tomlkit.comment(field.description or ""))
            if values[name] is None:
                table.add(tomlkit.comment(f"{name} is unset"))
            elif isinstance(values[name], dict):
                inline = tomlkit.inline_table()
                inline.update(values[name])
                table.add(name, inline)
            else:
                table.add(name, values[name])
        return table

    write_text(path, tomlkit.dumps(fill(tomlkit.document(), settings)))


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the settings in {path} as UTF-8 TOML: {error}") from error
    radscore = values.get("radscore")
    if isinstance(radscore, dict) and str(radscore.get("features")).endswith((".yaml", ".yml")):
        radscore["features"] = str((path.parent / radscore["features"]).absolute())
    return values


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    both = {key for key in over if isinstance(over[key], dict) and isinstance(base.get(key), dict)}
    return {**base, **over, **{key: {**base[key], **over[key]} for key in both}}


def _explain(fault: Any) -> str:
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] == "value_error":
        return f"{name}: {fault['ctx']['error']}".removeprefix(": ")
    if fault["type"] != "extra_forbidden":
        return f"{name}: {fault['msg']}; got {fault['input']!r}."
    table: Any = Settings
    for key in fault["loc"][:-1]:
        table = table.model_fields[key].annotation
    close = get_close_matches(fault["loc"][-1].lower(), table.model_fields, 1)
    advice = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(table.model_fields)}."
    return f"unknown setting {name}. {advice}"
