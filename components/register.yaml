# PIPELINE DEFINITION
# Name: register
# Description: Log the run to MLflow, register the bundle, and apply the release gate.
# Inputs:
#    evaluate: system.Model
#    task_config: str
# Outputs:
#    links: system.Markdown
#    out: system.Artifact
components:
  comp-register:
    executorLabel: exec-register
    inputDefinitions:
      artifacts:
        evaluate:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        task_config:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        links:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-register:
      container:
        args:
        - --task-config
        - '{{$.inputs.parameters[''task_config'']}}'
        - --path
        - evaluate={{$.inputs.artifacts['evaluate'].path}}
        - --path
        - out={{$.outputs.artifacts['out'].path}}
        - --path
        - links={{$.outputs.artifacts['links'].path}}
        - --executor-input
        - '{{$}}'
        command:
        - flawline
        - register
        image: flawline:latest
pipelineInfo:
  name: register
root:
  dag:
    outputs:
      artifacts:
        links:
          artifactSelectors:
          - outputArtifactKey: links
            producerSubtask: register
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: register
    tasks:
      register:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-register
        inputs:
          artifacts:
            evaluate:
              componentInputArtifact: evaluate
          parameters:
            task_config:
              componentInputParameter: task_config
        taskInfo:
          name: register
  inputDefinitions:
    artifacts:
      evaluate:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
    parameters:
      task_config:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      links:
        artifactType:
          schemaTitle: system.Markdown
          schemaVersion: 0.0.1
      out:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
