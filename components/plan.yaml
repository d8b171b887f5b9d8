# PIPELINE DEFINITION
# Name: plan
# Description: Check the params and the servers, and fingerprint the data and the code.
# Inputs:
#    overlay: str
#    params: str
# Outputs:
#    anchors: str
#    augment: str
#    enhance: str
#    evaluate: str
#    ingest: str
#    prune: str
#    register: str
#    train: str
components:
  comp-plan:
    executorLabel: exec-plan
    inputDefinitions:
      parameters:
        overlay:
          parameterType: STRING
        params:
          parameterType: STRING
    outputDefinitions:
      parameters:
        anchors:
          parameterType: STRING
        augment:
          parameterType: STRING
        enhance:
          parameterType: STRING
        evaluate:
          parameterType: STRING
        ingest:
          parameterType: STRING
        prune:
          parameterType: STRING
        register:
          parameterType: STRING
        train:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-plan:
      container:
        args:
        - --params
        - '{{$.inputs.parameters[''params'']}}'
        - --overlay
        - '{{$.inputs.parameters[''overlay'']}}'
        - --path
        - ingest={{$.outputs.parameters['ingest'].output_file}}
        - --path
        - enhance={{$.outputs.parameters['enhance'].output_file}}
        - --path
        - augment={{$.outputs.parameters['augment'].output_file}}
        - --path
        - anchors={{$.outputs.parameters['anchors'].output_file}}
        - --path
        - train={{$.outputs.parameters['train'].output_file}}
        - --path
        - prune={{$.outputs.parameters['prune'].output_file}}
        - --path
        - evaluate={{$.outputs.parameters['evaluate'].output_file}}
        - --path
        - register={{$.outputs.parameters['register'].output_file}}
        command:
        - flawline
        - plan
        image: flawline:latest
pipelineInfo:
  name: plan
root:
  dag:
    outputs:
      parameters:
        anchors:
          valueFromParameter:
            outputParameterKey: anchors
            producerSubtask: plan
        augment:
          valueFromParameter:
            outputParameterKey: augment
            producerSubtask: plan
        enhance:
          valueFromParameter:
            outputParameterKey: enhance
            producerSubtask: plan
        evaluate:
          valueFromParameter:
            outputParameterKey: evaluate
            producerSubtask: plan
        ingest:
          valueFromParameter:
            outputParameterKey: ingest
            producerSubtask: plan
        prune:
          valueFromParameter:
            outputParameterKey: prune
            producerSubtask: plan
        register:
          valueFromParameter:
            outputParameterKey: register
            producerSubtask: plan
        train:
          valueFromParameter:
            outputParameterKey: train
            producerSubtask: plan
    tasks:
      plan:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-plan
        inputs:
          parameters:
            overlay:
              componentInputParameter: overlay
            params:
              componentInputParameter: params
        taskInfo:
          name: plan
  inputDefinitions:
    parameters:
      overlay:
        parameterType: STRING
      params:
        parameterType: STRING
  outputDefinitions:
    parameters:
      anchors:
        parameterType: STRING
      augment:
        parameterType: STRING
      enhance:
        parameterType: STRING
      evaluate:
        parameterType: STRING
      ingest:
        parameterType: STRING
      prune:
        parameterType: STRING
      register:
        parameterType: STRING
      train:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
