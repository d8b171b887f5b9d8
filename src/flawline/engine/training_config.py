"""How a model was trained, stored beside its weights so that prune fine-tunes it the same way."""

from pydantic import Field

from flawline.config.params import AugmentParams
from flawline.config.train import TrainParams
from flawline.data.preprocessed import PreprocessingVariant
from flawline.utils.versioned import VersionedModel

TRAINING_CONFIG_FILE = "setup.json"


class TrainingConfig(VersionedModel):
    """The content of TRAINING_CONFIG_FILE.

    Attributes:
        variant: The preprocessing variant that training selected.
        policy: The augmentation policy.
        params: The train section, with the number of epochs that actually ran.
    """

    variant: PreprocessingVariant = Field(alias="view")
    policy: AugmentParams
    params: TrainParams
