"""The numbers behind the paper's tables and figures, as JSON values."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.lvq import leave_out_search
from somlvq.model import SomLvqClassifier
from somlvq.stats.proportions import proportion

Record = dict[str, Any]
COHORT_ORDER = ("train", "validation", "test", "external")
LEFT_OUT = 6
PASS_MARK = 0.83
TELLING_NEURONS = 5


def describe_cohorts(subjects: Sequence[Record], classes: Sequence[str]) -> list[Record]:
    """Size, tumour volumes and the final model's hits, by cohort and then by class."""
    rows = []
    for cohort in COHORT_ORDER:
        for label in (*classes, None):
            members = [s for s in subjects if s["cohort"] == cohort and label in (None, s["label"])]
            if members:
                volumes = np.quantile([member["volume_ml"] for member in members], [0, 0.5, 1])
                correct = sum(member["final_prediction"] == member["label"] for member in members)
                rows.append(
                    {
                        "cohort": cohort,
                        "label": label,
                        "tumours": len(members),
                        "voxels": sum(member["voxels"] for member in members),
                        "volume_ml": dict(zip(("least", "median", "most"), volumes, strict=True)),
                        "correct": proportion(correct, len(members)),
                    }
                )
    return rows


def describe_maps(
    model: SomLvqClassifier, hits: NDArray[np.integer], labels: NDArray[np.str_]
) -> Record:
    """The SOM's neurons, each class's pooled voxels on them, and the most telling ones."""
    mapper = model.mapper_
    rows, columns, channels = mapper.som_.weights_.shape
    # Shares, so that one large tumour cannot pick a class's neurons.
    shares = hits / hits.sum(axis=1, keepdims=True)
    classes = {}
    for label in model.classes_:
        own, others = shares[labels == label].mean(axis=0), shares[labels != label].mean(axis=0)
        ranked = np.argsort(others - own, kind="stable")[:TELLING_NEURONS]
        classes[label] = {
            "hits": hits[labels == label].sum(axis=0),
            "share": own,
            "share_in_others": others,
            "telling": ranked[own[ranked] > others[ranked]],
        }
    return {
        "shape": [rows, columns],
        "weights": mapper.som_.weights_.reshape(-1, channels),
        "values": mapper.neuron_values().reshape(-1, channels),
        "quantization_error": mapper.quantization_error_,
        "topographic_error": mapper.topographic_error_,
        "classes": classes,
        "relevances": model.lvq_.relevances_,
    }


def describe_leave_out(
    model: SomLvqClassifier,
    maps: NDArray[np.float64],
    labels: NDArray[np.str_],
    patients: NDArray[np.intp],
    ids: Sequence[str],
    seed: int,
) -> Record:
    """The paper's search over splits. No split is ever chosen."""
    n_out = min(LEFT_OUT, max(1, len(labels) // 3))
    settings = model.lvq_.get_params() | {"random_state": seed}
    try:
        search = leave_out_search(maps, labels, n_out=n_out, groups=patients, **settings)
    except InputError as error:
        return {"splits": 0, "mean_accuracy": None, "skipped": str(error)}
    mean = search.validation_accuracy.mean()
    return {
        "splits": len(search.held_out),
        "possible_splits": search.possible_splits,
        "exhaustive": search.exhaustive,
        "left_out": search.held_out.shape[1],
        "mean_accuracy": mean,
        # The splits reuse the same tumours, so the evidence is that of one pass over them.
        "accuracy": proportion(mean * len(labels), len(labels), len(labels) / len(set(patients))),
        "majority_accuracy": np.unique(labels, return_counts=True)[1].max() / len(labels),
        "balanced_splits": search.balanced.sum(),
        "subject_accuracy": dict(zip(ids, search.subject_accuracy, strict=True)),
        "pass_mark": PASS_MARK,
        "funnel": asdict(search.funnel(PASS_MARK)),
        "funnel_on_noise": asdict(search.funnel_on_noise(PASS_MARK)),
    }


def describe_shift(
    model: SomLvqClassifier, voxels: Sequence[NDArray[np.float32]], channels: Sequence[str]
) -> Record:
    """How far a cohort's voxels lie from those that the SOM was trained on."""
    mapper = model.mapper_
    means = np.array([tumour.mean(axis=0, dtype=np.float64) for tumour in voxels])
    offsets = np.median((means - mapper.mean_) / mapper.scale_, axis=0)
    return {
        "channel_offsets": dict(zip(channels, offsets, strict=True)),
        "distances": mapper.distances(voxels),
        "training_distances": mapper.training_distances_,
        "unlike_training": proportion((mapper.novelty(voxels) > 1).sum(), len(voxels)),
    }
