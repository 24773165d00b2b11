"""Tell tumour types apart on multiparametric MRI with self-organizing maps and LVQ."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `somlvq --help` loads no numba.
_HOMES = {
    "ActivationMapper": "somlvq.maps",
    "InputError": "somlvq.errors",
    "LVQClassifier": "somlvq.lvq",
    "RadScore": "somlvq.radiomics.radscore",
    "SelfOrganizingMap": "somlvq.maps",
    "SomLvqClassifier": "somlvq.model",
    "extract_features": "somlvq.radiomics.extract",
    "leave_out_search": "somlvq.lvq",
    "load_model": "somlvq.modelfile",
    "read_image": "somlvq.io.images",
    "read_mask": "somlvq.io.masks",
    "register": "somlvq_registration",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'somlvq' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
