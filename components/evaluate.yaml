# PIPELINE DEFINITION
# Name: evaluate
# Description: Select the threshold, test the model, and write the bundle and the report.
# Inputs:
#    ingest: system.Dataset
#    prune: system.Model
#    task_config: str
# Outputs:
#    confusion_matrix: system.ClassificationMetrics
#    metrics: system.Metrics
#    out: system.Model
#    report: system.HTML
components:
  comp-evaluate:
    executorLabel: exec-evaluate
    inputDefinitions:
      artifacts:
        ingest:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        prune:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        task_config:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        confusion_matrix:
          artifactType:
            schemaTitle: system.ClassificationMetrics
            schemaVersion: 0.0.1
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        out:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        report:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-evaluate:
      container:
        args:
        - --task-config
        - '{{$.inputs.parameters[''task_config'']}}'
        - --path
        - ingest={{$.inputs.artifacts['ingest'].path}}
        - --path
        - prune={{$.inputs.artifacts['prune'].path}}
        - --path
        - out={{$.outputs.artifacts['out'].path}}
        - --path
        - metrics={{$.outputs.artifacts['metrics'].path}}
        - --path
        - confusion_matrix={{$.outputs.artifacts['confusion_matrix'].path}}
        - --path
        - report={{$.outputs.artifacts['report'].path}}
        - --executor-input
        - '{{$}}'
        command:
        - flawline
        - evaluate
        image: flawline:latest
pipelineInfo:
  name: evaluate
root:
  dag:
    outputs:
      artifacts:
        confusion_matrix:
          artifactSelectors:
          - outputArtifactKey: confusion_matrix
            producerSubtask: evaluate
        metrics:
          artifactSelectors:
          - outputArtifactKey: metrics
            producerSubtask: evaluate
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: evaluate
        report:
          artifactSelectors:
          - outputArtifactKey: report
            producerSubtask: evaluate
    tasks:
      evaluate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-evaluate
        inputs:
          artifacts:
            ingest:
              componentInputArtifact: ingest
            prune:
              componentInputArtifact: prune
          parameters:
            task_config:
              componentInputParameter: task_config
        taskInfo:
          name: evaluate
  inputDefinitions:
    artifacts:
      ingest:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      prune:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
    parameters:
      task_config:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      confusion_matrix:
        artifactType:
          schemaTitle: system.ClassificationMetrics
          schemaVersion: 0.0.1
      metrics:
        artifactType:
          schemaTitle: system.Metrics
          schemaVersion: 0.0.1
      out:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
      report:
        artifactType:
          schemaTitle: system.HTML
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
