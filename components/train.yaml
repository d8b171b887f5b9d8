# PIPELINE DEFINITION
# Name: train
# Description: Train the detector, or resume an interrupted training.
# Inputs:
#    anchors: system.Artifact
#    augment: system.Artifact
#    enhance: system.Dataset
#    ingest: system.Dataset
#    task_config: str
# Outputs:
#    out: system.Model
components:
  comp-train:
    executorLabel: exec-train
    inputDefinitions:
      artifacts:
        anchors:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        augment:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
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
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-train:
      container:
        args:
        - --task-config
        - '{{$.inputs.parameters[''task_config'']}}'
        - --path
        - ingest={{$.inputs.artifacts['ingest'].path}}
        - --path
        - enhance={{$.inputs.artifacts['enhance'].path}}
        - --path
        - augment={{$.inputs.artifacts['augment'].path}}
        - --path
        - anchors={{$.inputs.artifacts['anchors'].path}}
        - --path
        - out={{$.outputs.artifacts['out'].path}}
        - --executor-input
        - '{{$}}'
        command:
        - flawline
        - train
        image: flawline:latest
pipelineInfo:
  name: train
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: train
    tasks:
      train:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-train
        inputs:
          artifacts:
            anchors:
              componentInputArtifact: anchors
            augment:
              componentInputArtifact: augment
            enhance:
              componentInputArtifact: enhance
            ingest:
              componentInputArtifact: ingest
          parameters:
            task_config:
              componentInputParameter: task_config
        taskInfo:
          name: train
  inputDefinitions:
    artifacts:
      anchors:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
      augment:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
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
          schemaTitle: system.Model
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
