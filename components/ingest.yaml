# PIPELINE DEFINITION
# Name: ingest
# Description: Validate the images and annotations, and split them.
# Inputs:
#    task_config: str
# Outputs:
#    out: system.Dataset
components:
  comp-ingest:
    executorLabel: exec-ingest
    inputDefinitions:
      parameters:
        task_config:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-ingest:
      container:
        args:
        - --task-config
        - '{{$.inputs.parameters[''task_config'']}}'
        - --path
        - out={{$.outputs.artifacts['out'].path}}
        - --executor-input
        - '{{$}}'
        command:
        - flawline
        - ingest
        image: flawline:latest
pipelineInfo:
  name: ingest
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: ingest
    tasks:
      ingest:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-ingest
        inputs:
          parameters:
            task_config:
              componentInputParameter: task_config
        taskInfo:
          name: ingest
  inputDefinitions:
    parameters:
      task_config:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      out:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
