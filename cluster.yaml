format: 1                     # format version of this file
host: null                    # URL of the Kubeflow Pipelines API, such as https://kubeflow.example.com/pipeline
ca_file: null                 # CA certificate file, if the host's certificate is from a private authority
namespace: null               # namespace of your profile, on a multi-user Kubeflow
experiment: flawline
image: flawline:latest        # container image from `make images`, in a registry that the cluster can reach
pull_secrets: []
service_account: null
pipeline_root: null           # URI under which Kubeflow stores the stages' outputs; null uses the cluster's default
storage: null                 # s3:// prefix for uploaded data, checkpoints and the split manifest
s3_endpoint: null             # S3 endpoint URL from inside the pods; null uses AWS
s3_region: null
s3_secret: null               # name of a secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
mlflow_uri: null              # MLflow server URL from inside the pods
mlflow_secret: null           # name of a secret with MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD
mlflow_token_secret: null     # name of a secret with MLFLOW_TRACKING_TOKEN, as an alternative to mlflow_secret
retries: 2                    # number of retries of a failed or evicted stage; train and prune resume from a checkpoint

training:                     # pods of the train and prune stages
  cpu: 8.0
  memory: 16Gi
  disk: null                  # size of a volume for temporary files, such as S3 downloads; null uses the node's disk
  node_selector: {}
  tolerations: []             # Kubernetes tolerations, each with key, operator, value and effect
  gpus: 1                     # number of GPUs, all on one node; each batch is split across them
  gpu_type: nvidia.com/gpu    # Kubernetes resource name; select a GPU model with node_selector
  shared_memory: 2Gi          # size of /dev/shm, which the data loader's workers use; null keeps the default

other:                        # pods of all other stages
  cpu: 2.0
  memory: 8Gi
  disk: null                  # size of a volume for temporary files, such as S3 downloads; null uses the node's disk
  node_selector: {}
  tolerations: []             # Kubernetes tolerations, each with key, operator, value and effect
