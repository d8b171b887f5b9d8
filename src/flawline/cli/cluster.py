"""`flawline compile` and `flawline submit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flawline.cli.workspace import Data, Recipe

if TYPE_CHECKING:
    from flawline.config.cluster import Cluster
    from flawline.config.params import Params
    from flawline.orchestration.variants import Variants

Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a key for this run only: train.epochs=80, or cluster.training.gpus=2.",
    ),
]
ClusterFile = Annotated[
    Path | None,
    typer.Option("--cluster", metavar="FILE", help="The file to read instead of cluster.yaml."),
]
Sweep = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Train these variants or this ablation; register the best."),
]
Image = Annotated[str | None, typer.Option(help="The container image.")]


def run_compile(
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("pipeline.yaml"),
    image: Image = None,
    data: Data = None,
    recipe: Recipe = None,
    settings: Settings = None,
    sweep: Sweep = None,
    cluster_file: ClusterFile = None,
) -> None:
    """Write the pipeline as Kubeflow YAML, with the workspace's params as its default."""
    params, cluster, variants = _load_run_config(
        data, recipe, settings, sweep, cluster_file, image=image
    )

    from flawline.orchestration.kubeflow.pipelines import build_pipeline, compile_to_yaml
    from flawline.orchestration.kubeflow.uploads import find_local_files
    from flawline.utils.errors import FlawlineError
    from flawline.utils.locations import write_bytes
    from flawline.utils.provenance import get_git_commit

    if output.exists() and not output.read_bytes().startswith(b"# PIPELINE DEFINITION"):
        raise FlawlineError(
            f"{output} exists, and is not a compiled pipeline. Choose another --output."
        )
    text = compile_to_yaml(build_pipeline(params, cluster, variants, get_git_commit()))
    write_bytes(output.resolve(), text.encode())
    typer.echo(f"Wrote {output}.")
    for (section, key), path in find_local_files(params.model_dump()).items():
        typer.echo(
            f"{section}.{key} is the local path {path}, which pods cannot read. "
            "`flawline submit` uploads it."
        )


def run_submit(
    host: Annotated[str | None, typer.Option(help="The Kubeflow Pipelines API.")] = None,
    namespace: Annotated[str | None, typer.Option(help="Your Kubeflow profile.")] = None,
    experiment: Annotated[
        str | None, typer.Option(help="Kubeflow's experiment. It is created if missing.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The run's name in Kubeflow.")] = None,
    image: Image = None,
    data: Data = None,
    data_revision: Annotated[
        str | None, typer.Option(metavar="REV", help="Use the data as of this git revision.")
    ] = None,
    recipe: Recipe = None,
    settings: Settings = None,
    sweep: Sweep = None,
    cluster_file: ClusterFile = None,
    wait: Annotated[
        bool,
        typer.Option(
            "--wait", help="Print the tasks' states; exit with 1 unless the run succeeds."
        ),
    ] = False,
    schedule: Annotated[
        str | None,
        typer.Option(metavar="CRON", help="Create a recurring run, such as '0 2 * * *'."),
    ] = None,
) -> None:
    """Run the pipeline on Kubeflow. Local data is uploaded first."""
    cluster_options = {
        "host": host,
        "namespace": namespace,
        "experiment": experiment,
        "image": image,
    }
    params, cluster, variants = _load_run_config(
        data, recipe, settings, sweep, cluster_file, **cluster_options
    )

    from flawline.orchestration.kubeflow.submit import submit_pipeline

    is_successful = submit_pipeline(
        params,
        cluster,
        variants,
        name=name,
        data_revision=data_revision,
        schedule=schedule,
        wait=wait,
    )
    if not is_successful:
        raise typer.Exit(1)


def _load_run_config(
    data: str | None,
    recipe: str | None,
    settings: list[str] | None,
    sweep: Path | None,
    cluster_file: Path | None,
    **cluster_options: str | None,
) -> tuple["Params", "Cluster", "Variants | None"]:
    """Return the params, cluster settings and variants, with the command's options applied."""
    from flawline.config.cluster import load_cluster
    from flawline.config.files import merge_configs, parse_setting, read_mapping, validate_config
    from flawline.config.params import PARAMS_FILE, Params
    from flawline.orchestration.dvc.workspace import create_overlays
    from flawline.orchestration.variants import load_variants

    cluster_settings = [setting for setting in settings or [] if setting.startswith("cluster.")]
    params_settings = [setting for setting in settings or [] if setting not in cluster_settings]
    overlays = create_overlays(Path(), data, recipe, params_settings)
    params = validate_config(
        Params, merge_configs(read_mapping(Path(PARAMS_FILE)), *overlays), PARAMS_FILE
    )
    cluster_overlays = [parse_setting(setting)["cluster"] for setting in cluster_settings]
    cluster_overlays.append({key: value for key, value in cluster_options.items() if value})
    variants = load_variants(sweep, params) if sweep else None
    return params, load_cluster(cluster_file, cluster_overlays), variants
