"""Heads: from a feature pyramid to candidate boxes and their scores.

`Detector` looks up each class here under its name in `flawline.config.heads.HEADS`.
"""

from flawline.models.heads.anchor import AnchorHead as AnchorHead
from flawline.models.heads.anomaly import AnomalyOnlyHead as AnomalyOnlyHead
from flawline.models.heads.contour import ContourHead as ContourHead
from flawline.models.heads.distance import DistanceHead as DistanceHead
from flawline.models.heads.rcnn.head import RcnnHead as RcnnHead
from flawline.models.heads.svm import SvmHead as SvmHead
from flawline.models.heads.torchvision_heads import RetinaNetHead as RetinaNetHead
from flawline.models.heads.torchvision_heads import SsdHead as SsdHead
