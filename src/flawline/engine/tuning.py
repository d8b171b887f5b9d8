"""The inference settings of a trained model that the validation split selects."""

from dataclasses import replace

from flawline.data.preprocessed import PreprocessedSplit, PreprocessingVariant
from flawline.engine.validation import validate_model
from flawline.models.detector import Detector

_MIN_MERGING_GAIN = 0.005  # of mAP50


def tune_head_settings(
    model: Detector, split: PreprocessedSplit, variant: PreprocessingVariant
) -> dict[str, dict[float, float]]:
    """Give each tunable setting of the head its value with the highest mAP50 on `split`.

    Returns the mAP50 of each value, by the setting's name.
    """
    sweeps: dict[str, dict[float, float]] = {}
    for name, values in model.head.get_tunable_settings().items():
        map50_by_value = {}
        for value in values:
            model.set_tunable_setting(name, value)
            map50_by_value[value] = validate_model(model, split, variant).map50
        model.set_tunable_setting(name, max(map50_by_value, key=map50_by_value.__getitem__))
        sweeps[name] = map50_by_value
    return sweeps


def tune_fragment_merging(
    model: Detector, split: PreprocessedSplit, variant: PreprocessingVariant
) -> dict[bool, float]:
    """Enable the merging of box fragments in `model.spec` if it raises the mAP50 on `split`.

    Merging helps with long cracks, and harms where one region is labelled as several boxes.
    Returns the mAP50 by `merge_fragments`, or nothing if the model's NMS does not vote.
    """
    if model.spec.nms_config.kind != "vote" or not model.head.capabilities.predicts_boxes:
        return {}
    map50_by_value = {}
    for merge_fragments in (False, True):
        _set_fragment_merging(model, merge_fragments)
        map50_by_value[merge_fragments] = validate_model(model, split, variant).map50
    _set_fragment_merging(model, map50_by_value[True] > map50_by_value[False] + _MIN_MERGING_GAIN)
    return map50_by_value


def _set_fragment_merging(model: Detector, merge_fragments: bool) -> None:
    nms_config = replace(model.spec.nms_config, merge_fragments=merge_fragments)
    model.spec = model.spec.model_copy(update={"nms_config": nms_config})
