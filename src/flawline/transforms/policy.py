"""The file through which the augment stage passes its policy to the train stage."""

from flawline.config.params import AugmentParams
from flawline.utils.versioned import VersionedModel

POLICY_FILE = "policy.json"


class AugmentationPolicy(VersionedModel):
    """The content of POLICY_FILE."""

    augment: AugmentParams
