# PIPELINE DEFINITION
# Name: anchors
# Description: Cluster the box shapes into pyramid levels and priors.
# Inputs:
#    ingest: system.Dataset
#    task_config: str
# Outputs:
#    out: system.Artifact
components:
  comp-anchors:
    executorLabel: exec-anchors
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
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-anchors:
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
        - anchors
        image: flawline:latest
pipelineInfo:
  name: anchors
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: anchors
    tasks:
      anchors:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-anchors
        inputs:
          artifacts:
            ingest:
              componentInputArtifact: ingest
          parameters:
            task_config:
              componentInputParameter: task_config
        taskInfo:
          name: anchors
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
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
