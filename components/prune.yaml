# PIPELINE DEFINITION
# Name: prune
# Description: Prune, fine-tune, export and quantize, within the accuracy tolerance.
# Inputs:
#    enhance: system.Dataset
#    ingest: system.Dataset
#    task_config: str
#    train: system.Model
# Outputs:
#    out: system.Model
components:
  comp-prune:
    executorLabel: exec-prune
    inputDefinitions:
      artifacts:
        enhance:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        ingest:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        train:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        task_config:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-prune:
      container:
        args:
        - --task-config
        - '{{$.inputs.parameters[''task_config'']}}'
        - --path
        - ingest={{$.inputs.artifacts['ingest'].path}}
        - --path
        - enhance={{$.inputs.artifacts['enhance'].path}}
        - --path
        - train={{$.inputs.artifacts['train'].path}}
        - --path
        - out={{$.outputs.artifacts['out'].path}}
        - --executor-input
        - '{{$}}'
        command:
        - flawline
        - prune
        image: flawline:latest
pipelineInfo:
  name: prune
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: prune
    tasks:
      prune:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-prune
        inputs:
          artifacts:
            enhance:
              componentInputArtifact: enhance
            ingest:
              componentInputArtifact: ingest
            train:
              componentInputArtifact: train
          parameters:
            task_config:
              componentInputParameter: task_config
        taskInfo:
          name: prune
  inputDefinitions:
    artifacts:
      enhance:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      ingest:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      train:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
    parameters:
      task_config:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      out:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
