"""`flawline recipes` and `flawline compare`."""

from typing import Annotated

import typer


def list_recipes() -> None:
    """List the recipes, and the ablations for compare and for Kubeflow sweeps."""
    from flawline.config import recipes
    from flawline.utils import console

    console.stdout.print(
        f"{recipes.DEFAULT_RECIPE:<17}The default detector. It resets every key of the recipes."
    )
    for title, files in {
        "Published methods": recipes.METHODS,
        "Baselines": recipes.BASELINES,
        "Adjustments": recipes.ADJUSTMENTS,
        "Ablations": recipes.ABLATIONS,
    }.items():
        console.stdout.print(f"\n{title}", style="bold")
        for name, path in files.items():
            console.stdout.print(f"  {name:<15}{recipes.read_recipe_summary(path)}")


def run_compare(
    candidates: Annotated[
        list[str], typer.Argument(help="Recipes, ablations, or YAML files of either kind.")
    ],
    seeds: Annotated[
        int, typer.Option(min=1, max=100, help="The number of trainings per candidate.")
    ] = 3,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change a param of every candidate, for this run only.",
        ),
    ] = None,
    test: Annotated[
        bool,
        typer.Option(
            "--test", help="Add test metrics. Use them for reporting, never for selection."
        ),
    ] = False,
) -> None:
    """Train several recipes or variants on the same splits, and compare them on validation."""
    from flawline.config.files import parse_setting
    from flawline.orchestration.dvc.workspace import open_workspace, run_dvc_repro
    from flawline.orchestration.variants import load_candidates

    with open_workspace() as params:
        overrides = [parse_setting(setting) for setting in settings or []]
        candidate_params = load_candidates(candidates, params, overrides)
        if exit_code := run_dvc_repro("ingest"):
            raise typer.Exit(exit_code)

        from flawline.orchestration import comparison

        comparison.compare_candidates(candidate_params, seeds, test)
