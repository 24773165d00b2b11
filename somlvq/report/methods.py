"""A methods paragraph, written from the settings that were really used."""

from collections.abc import Mapping
from typing import Any

from somlvq.report.evidence_verdict import model_title
from somlvq.report.parts import Section

Results = Mapping[str, Any]
REGISTRATION = {
    "local": "Each channel was registered to the fixed image by a global rigid fit, followed by an "
    "affine fit round the tumour, and interpolated once.",
    "rigid": "Each channel was registered rigidly to the fixed image, and interpolated once.",
    "header": "Channels were aligned by their headers, without registration.",
}
SCALING = {
    "sqrt": "the square root of the share of its voxels nearest to each neuron",
    "log": "the logarithm of the share of its voxels nearest to each neuron",
    "fraction": "the share of its voxels nearest to each neuron",
    "max": "its count of voxels nearest to each neuron, divided by the largest count",
}
SOM_RECIPES = {
    "ordered": "drawn equally from every tumour, with the radius and rate shrinking geometrically",
    "minisom": "drawn and decayed as MiniSom does",
}


def methods_section(results: Results) -> Section:
    return Section("Methods", [_preparation(results), _model(results), _evaluation(results)])


def _preparation(results: Results) -> str:
    channels = results["channels"]
    tissue = results["reference_tissue"] or "reference tissue"
    steps = [
        f"{channel} was not calibrated"
        if divisor == "none"
        else f"{channel} was divided by the {tissue}'s value on {divisor}"
        for channel, divisor in results["divisors"].items()
    ]
    fitted = results.get("quality", results.get("test_quality"))["subjects"]
    method = results["settings"]["registration"]["method"]
    registration = f"{REGISTRATION[method]} " if any(each["fits"] for each in fitted) else ""
    return (
        f"Tumours were analysed with somlvq {results['versions']['somlvq']} on the "
        f"channel{'s' * (len(channels) > 1)} {', '.join(channels)}. {registration}"
        f"In each subject, {'; '.join(steps)}. Each channel was then z-scored with constants from "
        "development voxels."
    )


def _model(results: Results) -> str:
    settings, schedules = results["settings"], results.get("schedules")
    tuned = results["tuned"]
    som, lvq = (
        {
            name: tuned.get(name, value) if name in table["tune"] else value
            for name, value in table.items()
        }
        for table in (settings["som"], settings["lvq"])
    )
    lvq |= results["lvq_schedule"]
    (rows, columns), prototypes = results["map_shape"], lvq["prototypes_per_class"]
    smoothing = f", smoothed over {som['smoothing']:g} neurons" if som["smoothing"] else ""
    schedule = f"at rate {lvq['learning_rate']:g} for {lvq['epochs']} epochs"
    if lvq["method"] in ("glvq", "gmlvq"):
        schedule = f"to convergence or {lvq['epochs']} epochs"
    text = (
        f"A {rows}×{columns} self-organizing map ({som['neighbourhood']} neighbourhood, starting "
        f"rate {som['learning_rate']:g}) was trained on {som['n_steps']:,} voxels, "
        f"{SOM_RECIPES[som['recipe']]}. A tumour's activation map was {SCALING[som['scaling']]}"
        f"{smoothing}. The maps were classified by {lvq['method'].upper()} with "
        f"{prototypes} prototype{'s' * (prototypes > 1)} a class, "
        f"trained {schedule}{', with the classes weighted equally' * lvq['balanced']}."
    )
    if grid := [*som["tune"], *lvq["tune"]]:
        text += f" Inner cross-validation chose {', '.join(grid)}."
    if lvq["use_validation"] and schedules:
        text += " The validation cohort was kept out of the SOM and the LVQ."
    else:
        text += f" The final model was developed on {results['developed_on']} tumours."
    return f"{text} The positive class is {results['positive']}; the seed was {settings['seed']}."


def _evaluation(results: Results) -> str:
    sentences, evaluation = [], results.get("evaluation", {})
    if "folds" in evaluation:
        permutations = results["cross_validation"]["somlvq"]["permutations"]
        sentences.append(
            f"Performance was estimated by {evaluation['repeats']} repeats of stratified "
            f"{evaluation['folds']}-fold cross-validation, grouped by patient, with every fitted "
            f"step redone in each fold, and tested against {permutations} label permutations "
            "between patients within folds. The AUC was the mean within folds."
        )
    if baselines := results["settings"]["baselines"]:
        sentences.append(f"The baselines were: {', '.join(map(model_title, baselines))}.")
    if "radscore" in baselines:
        radscore = results["settings"]["radscore"]
        sentences.append(f'The Rad-Score followed the "{radscore["recipe"]}" recipe.')
    if "test" in results:
        sentences.append(
            "The frozen models were evaluated on subjects that took no part in fitting."
        )
    sentences.append(
        "Proportions carry 95% Clopper-Pearson intervals. An AUC carries a score interval on the "
        "larger of DeLong's and Newcombe's variances, doubled in cross-validation because folds "
        "share training subjects."
    )
    return " ".join(sentences)
