"""Reading and checking PyRadiomics parameter files."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from somlvq.errors import InputError
from somlvq.io.words import suggestion
from somlvq.radiomics.names import FEATURES, IMAGE_TYPES, ON_REQUEST, feature_names
from somlvq.radiomics.schema import FilterSetting, Setting

Parameters = dict[str, Any]
ParameterSource = str | PathLike[str] | Mapping[str, Any]

BUILT_IN = ("mri", "ct", "851", "1046", "1691")
BLOCKS = ("setting", "imageType", "featureClass")


def load_parameters(source: ParameterSource) -> Parameters:
    """Check radiomics settings and fill in their defaults.

    Parameters
    ----------
    source : str, path or mapping
        One of `BUILT_IN`, a PyRadiomics YAML file, or the content of one.

    Returns
    -------
    dict
        JSON values under ``setting``, ``imageType`` and ``featureClass``. Loading it again
        changes nothing.
    """
    return json.loads(canonical_text(source))


def canonical_text(source: ParameterSource) -> str:
    """The loaded parameters as JSON. Cached by content: parsing takes as long as a small lesion."""
    if isinstance(source, Mapping):
        return _from_json(json.dumps(dict(source), default=lambda array: array.tolist()))
    name = str(source)
    path = Path(__file__).parent / "presets" / f"{name}.yaml" if name in BUILT_IN else Path(name)
    if not path.is_file():
        raise InputError(
            f"The radiomics settings {name!r} are neither a file nor built in. "
            f"Give a PyRadiomics YAML file or one of {', '.join(BUILT_IN)}."
        )
    return _from_yaml(path.read_bytes(), name)


@lru_cache(maxsize=32)
def _from_json(text: str) -> str:
    return _checked(json.loads(text), "The radiomics settings")


@lru_cache(maxsize=32)
def _from_yaml(content: bytes, name: str) -> str:
    try:
        return _checked(yaml.safe_load(content), f"The radiomics settings in {name}")
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not valid YAML: {error}") from None


def _checked(content: Any, origin: str) -> str:
    faults: list[str] = []
    blocks = dict(_known("the file", content, BLOCKS, faults))
    setting = _validated(Setting, "setting", blocks.get("setting"), faults)
    image_types = blocks.get("imageType") or {"Original": {}}
    families = blocks.get("featureClass") or dict.fromkeys(FEATURES)
    parameters = {
        "setting": Setting(**setting).model_dump(),
        "imageType": {
            name: _validated(FilterSetting, f"imageType.{name}", own, faults)
            for name, own in _known("imageType", image_types, IMAGE_TYPES, faults)
        },
        "featureClass": {
            family: _features(family, listed, faults)
            for family, listed in _known("featureClass", families, tuple(FEATURES), faults)
        },
    }
    log = parameters["imageType"].get("LoG")
    if not faults and log is not None and not (parameters["setting"] | log)["sigma"]:
        faults.append("imageType.LoG needs its widths in mm, such as {sigma: [2.0, 4.0]}.")
    if not faults and len(names := feature_names(parameters)) != len(set(names)):
        faults.append("sigma lists a width twice. Remove the repeat.")
    if faults:
        raise InputError("\n- ".join([f"{origin} cannot be used:", *faults]))
    return json.dumps(parameters, sort_keys=True)


def _known(
    place: str, block: Any, options: tuple[str, ...], faults: list[str]
) -> Iterator[tuple[str, Any]]:
    """The entries of `block` whose keys are among `options`. The others become faults."""
    if not isinstance(block, dict):
        faults.append(f"{place} must hold 'key: value' lines; got {block!r:.60}.")
        return
    for key, value in block.items():
        if key in options:
            yield key, value
        else:
            hint = suggestion(str(key), options) or " Remove it."
            faults.append(f"{key} is not supported in {place}.{hint}")


def _validated(
    schema: type[FilterSetting], place: str, block: Any, faults: list[str]
) -> dict[str, Any]:
    given = dict(_known(place, {} if block is None else block, tuple(schema.model_fields), faults))
    try:
        return schema(**given).model_dump(exclude_unset=True)
    except ValidationError as error:
        reasons = {str(fault["loc"][0]): fault["msg"] for fault in reversed(error.errors())}
        faults += [f"{place}.{key} is {given[key]!r:.60}: {why}." for key, why in reasons.items()]
        return {}


def _features(family: str, listed: Any, faults: list[str]) -> list[str]:
    place = f"featureClass.{family}"
    if not listed:
        return [name for name in FEATURES[family] if name not in ON_REQUEST]
    if not isinstance(listed, list):
        faults.append(f"{place} must be empty or a list of features; got {listed!r:.60}.")
        return []
    chosen = dict(_known(place, dict.fromkeys(map(str, listed)), FEATURES[family], faults))
    return [name for name in FEATURES[family] if name in chosen]
