# PIPELINE DEFINITION
# Name: enhance
# Description: Resize the images, with and without enhancement.
# Inputs:
#    ingest: system.Dataset
#    task_config: str
# Outputs:
#    out: system.Dataset
components:
  comp-enhance:
    executorLabel: exec-enhance
    inputDefinitions:
      artifacts:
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
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-enhance:
      container:
        args:
        - --task-config
        - '{{$.inputs.parameters[''task_config'']}}'
        - --path
        - ingest={{$.inputs.artifacts['ingest'].path}}
        - --path
        - out={{$.outputs.artifacts['out'].path}}
        - --executor-input
        - '{{$}}'
        command:
        - flawline
        - enhance
        image: flawline:latest
pipelineInfo:
  name: enhance
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: enhance
    tasks:
      enhance:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-enhance
        inputs:
          artifacts:
            ingest:
              componentInputArtifact: ingest
          parameters:
            task_config:
              componentInputParameter: task_config
        taskInfo:
          name: enhance
  inputDefinitions:
    artifacts:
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
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
