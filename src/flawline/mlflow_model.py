"""The script that MLflow runs to load a registered version, so that no pickle is needed."""

from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext
from pandas import DataFrame

from flawline import Inspector


class InspectorModel(PythonModel):
    """An `Inspector` behind MLflow's pyfunc interface."""

    def load_context(self, context: PythonModelContext) -> None:
        """Load the bundle, which is the model's artifact "bundle"."""
        self._inspector = Inspector.load(context.artifacts["bundle"])

    def predict(
        self, context: Any, model_input: DataFrame, params: Any = None
    ) -> list[dict[str, Any]]:
        """Return a result for each row of `model_input`, whose column `image` has files' bytes."""
        return [self._inspector(bytes(image)).to_dict() for image in model_input["image"]]


set_model(InspectorModel())
