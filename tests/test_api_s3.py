"""Loading an Inspector from a real S3 server."""

import pytest

from flawline import Inspector
from flawline.utils.s3 import upload_missing_files


@pytest.mark.usefixtures("s3_environment")
def test_bundle_from_s3_predicts_like_the_local_bundle(bundle, inspector, defective_image):
    upload_missing_files(bundle, "s3://plant/bundle")
    expected = inspector(defective_image)
    assert expected.defects
    assert Inspector.load("s3://plant/bundle")(defective_image) == expected
