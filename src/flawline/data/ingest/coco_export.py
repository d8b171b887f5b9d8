"""Export of a scan as COCO, for `flawline check --coco`."""

from typing import Any

from flawline.data.ingest.scan import DatasetScan


def convert_to_coco(scan: DatasetScan) -> dict[str, Any]:
    """Return a COCO document with boxes in the pixels of the upright images.

    Each image has two more keys: `group`, and `split`, which is None if the image is excluded.
    """
    class_names = sorted({name for image in scan.images for name, _ in image.objects})
    category_ids = {name: category_id for category_id, name in enumerate(class_names, 1)}
    images = []
    annotations: list[dict[str, Any]] = []
    for index, image in enumerate(scan.images):
        image_id = index + 1
        images.append(
            {
                "id": image_id,
                "file_name": image.name,
                "width": image.size[0],
                "height": image.size[1],
                "split": scan.splits.get(index),
                "group": scan.split_groups[index],
            }
        )
        for class_name, (x0, y0, x1, y1) in image.objects:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": category_ids[class_name],
                    "iscrowd": 0,
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": (x1 - x0) * (y1 - y0),
                }
            )
    categories = [{"id": category_id, "name": name} for name, category_id in category_ids.items()]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}
