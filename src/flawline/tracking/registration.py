"""`version.json`, the output of register."""

from pydantic import Field

from flawline.tracking import local_store
from flawline.utils.errors import FlawlineError
from flawline.utils.versioned import VersionedModel


class Registration(VersionedModel):
    """A registered version, with the result of the release gate.

    Attributes:
        name: The registered model.
        run_id: The MLflow run that logged the version.
        violations: The limits that the version exceeds. It passed the gate if there are none.
        warnings: The targets that a version which passed is not shown to meet.
    """

    name: str
    version: int
    run_id: str
    violations: list[str] = Field(default=[], alias="refusals")
    warnings: list[str] = []

    @property
    def uri(self) -> str:
        """The `models:/` name of this version."""
        return f"models:/{self.name}/{self.version}"

    def format_gate_result(self) -> str:
        """Return "passed" or "failed", with any warnings or violations."""
        if self.violations:
            return f"failed: {'; '.join(self.violations)}"
        return f"passed with warnings: {'; '.join(self.warnings)}" if self.warnings else "passed"

    def format_gate_remedy(self) -> str:
        """Return the advice for a version that failed the gate."""
        return (
            f"Version {self.version} is not the challenger, but stays usable as {self.uri}. To "
            "pass the gate, add labelled images, train longer (train.epochs), or set the limits "
            "that you accept, such as register.max_false_reject_rate. To release it as it is, run "
            f'`flawline promote {self.version} --force --reason "WHY"`.'
        )

    def is_in_registry(self) -> bool:
        """Return whether the version and its run exist. False if the server cannot confirm it."""
        if database := local_store.find_local_database():
            return local_store.has_version(database, self.name, self.version, self.run_id)

        from flawline.tracking.store import FAIL_FAST, open_client

        try:
            with open_client(FAIL_FAST) as client:
                client.get_run(self.run_id)
                client.get_model_version(self.name, str(self.version))
        except FlawlineError:
            return False
        return True
