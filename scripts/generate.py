"""Regenerate `dvc.yaml`, `components/` and `pipelines/`. A test fails while any is out of date."""

from pathlib import Path

from flawline.config.cluster import Cluster
from flawline.config.params import Params
from flawline.orchestration.dvc.dvc_file import format_dvc_file
from flawline.orchestration.kubeflow.components import create_plan_component, create_stage_component
from flawline.orchestration.kubeflow.pipelines import build_pipeline, compile_to_yaml
from flawline.orchestration.variants import load_variants
from flawline.pipeline.graph import STAGES

REPOSITORY_ROOT = Path(__file__).parents[1]


def generate_files() -> dict[str, str]:
    """Return the content of each generated file, by its path in the repository."""
    params, cluster = Params(), Cluster()
    variants = load_variants(REPOSITORY_ROOT / "pipelines/variants.yaml", params)
    return {
        "dvc.yaml": format_dvc_file(),
        "components/plan.yaml": compile_to_yaml(create_plan_component(cluster.image)),
        **{
            f"components/{name}.yaml": compile_to_yaml(create_stage_component(stage, cluster.image))
            for name, stage in STAGES.items()
        },
        "pipelines/training.yaml": compile_to_yaml(build_pipeline(params, cluster)),
        "pipelines/sweep.yaml": compile_to_yaml(build_pipeline(params, cluster, variants)),
    }


if __name__ == "__main__":
    for relative_path, content in generate_files().items():
        (REPOSITORY_ROOT / relative_path).write_text(content, encoding="utf-8")
