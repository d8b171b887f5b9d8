"""The pipeline on Kubeflow: components, DAGs, submission, and the tasks that pods run."""
