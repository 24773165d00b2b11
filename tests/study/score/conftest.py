import numpy as np
import pandas as pd
import pytest

FEATURES = [f"original_glcm_{name}" for name in ("Id", "Idm", "Idn", "Imc1", "Imc2", "Contrast")]


@pytest.fixture
def frame():
    """Forty synthetic tumours, whose first feature tells their classes apart."""
    values = np.random.default_rng(0).normal(size=(40, len(FEATURES))).round(6)
    is_high = np.arange(40) % 2 == 1
    values[:, 0] += 2 * is_high
    described = {
        "subject": [f"S{row:02}" for row in range(40)],
        "label": np.where(is_high, "high", "low"),
    }
    return pd.DataFrame(described | dict(zip(FEATURES, values.T, strict=True)))
