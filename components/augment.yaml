# PIPELINE DEFINITION
# Name: augment
# Description: Save the augmentation policy, and preview it.
# Inputs:
#    enhance: system.Dataset
#    ingest: system.Dataset
#    task_config: str
# Outputs:
#    out: system.Artifact
components:
  comp-augment:
    executorLabel: exec-augment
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
      parameters:
        task_config:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-augment:
      container:
        args:
        - --task-config
        - '{{$.inputs.parameters[''task_config'']}}'
        - --path
        - ingest={{$.inputs.artifacts['ingest'].path}}
        - --path
        - enhance={{$.inputs.artifacts['enhance'].path}}
        - --path
        - out={{$.outputs.artifacts['out'].path}}
        - --executor-input
        - '{{$}}'
        command:
        - flawline
        - augment
        image: flawline:latest
pipelineInfo:
  name: augment
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: augment
    tasks:
      augment:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-augment
        inputs:
          artifacts:
            enhance:
              componentInputArtifact: enhance
            ingest:
              componentInputArtifact: ingest
          parameters:
            task_config:
              componentInputParameter: task_config
        taskInfo:
          name: augment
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
    parameters:
      task_config:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      out:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
