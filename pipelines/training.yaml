# PIPELINE DEFINITION
# Name: flawline-training
# Inputs:
#    params: str [Default: '{"anchors": {"k": 9, "seed": 0, "shapes": [], "start": "kmeans++", "strides": []}, "augment": {"blur": 0.1, "blur_sigma": 1.0, "crop": 0.02, "cutmix": 0.0, "exposure": 0.15, "flip_horizontal": 0.5, "flip_vertical": 0.5, "gaussian_noise": 0.15, "hue": 5.0, "lighting": 0.2, "lighting_factor": 1.6, "mosaic": 0.5, "multi_scale": 0.0, "noise_sigma": 4.0, "paste": 0.5, "quarter_turn": 0.0, "rotation": 0.0, "salt_and_pepper": 0.0, "salt_and_pepper_share": 0.002, "saturation": 0.3, "scale": 0.1, "stretch": 0.75, "unmixed_finish": 0.2}, "enhance": {"chain": [{"block": null, "clip_limit": 2.0, "grid": 4, "op": "clahe"}], "use": "auto"}, "evaluate": {"by_class": false, "class_escape_rates": {}, "defective_share": null, "escape_cost": null, "frame_check": true, "ignore": [], "images_per_part": null, "min_area_mm2": {}, "min_count": {}, "min_length_mm": {}, "min_size": {}, "min_width_mm": {}, "mm_per_pixel": null, "nms_iou": null, "target_escape_rate": 0.05, "target_false_reject_rate": 0.05, "threshold": null, "verdict_unit": "image"}, "format": 1, "ingest": {"classes": {}, "data": "sample.yaml", "given_splits": true, "group_by": null, "image_size": null, "seed": 0, "test_share": 0.2, "unlabelled": "stop", "val_share": 0.2}, "prune": {"finetune_share": 0.25, "int8": true, "layer_ratio": 0.0, "mirrors": false, "ratio": 0.4, "spared_width": 128, "tolerance": 0.01}, "register": {"max_escape_rate": null, "max_false_reject_rate": null, "max_latency_ms": null, "min_map50": 0.05, "name": "flawline", "use_bounds": false}, "train": {"anomaly": "auto", "anomaly_backbone": "convnext_atto.d2_in1k", "backbone": "mobilenetv4_conv_small.e2400_r224_in1k", "backbone_weights": "pretrained", "batch_size": 16, "decay_at": [], "device": "auto", "epochs": 40, "frozen_layers": 1, "learning_rate": 0.002, "loss": {"alpha": 0.6, "assigner": "task_aligned", "box": "ciou", "box_weight": 5.0, "class_weight": 1.0, "gamma": 2.0, "presence": "bce"}, "max_steps": null, "min_location_confidence": 0.0, "mixed_precision": true, "momentum": 0.9, "network": {"activation": null, "attention": false, "dropblock": 0.0, "extra_convolution": false, "head": "distance", "neck": "narrow"}, "nms": "vote", "optimizer": "muon", "pieces": 1, "rcnn": {"amf_margin": 0.35, "amf_scale": 30.0, "anchors": "fixed", "classifier": "softmax", "hidden": 1024, "proposal_nms": [0.7], "proposals": 1000, "samples": 512, "second_hidden": 1024}, "seed": 0, "sparsity": 0.0, "start_from": null, "weight_decay": 0.05, "width": 64}}']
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
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 2000m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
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
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 2000m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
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
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 2000m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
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
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 2000m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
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
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 2000m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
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
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 2000m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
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
        env:
        - name: FLAWLINE_PROCESSES
          value: '1'
        image: flawline:latest
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          cpuRequest: 8.0
          memoryLimit: 17.179869184
          memoryRequest: 17.179869184
          resourceCpuRequest: 8000m
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 16Gi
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
        resources:
          cpuRequest: 2.0
          memoryLimit: 8.589934592
          memoryRequest: 8.589934592
          resourceCpuRequest: 2000m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 8Gi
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
        env:
        - name: FLAWLINE_PROCESSES
          value: '1'
        image: flawline:latest
        resources:
          accelerator:
            count: '1'
            resourceCount: '1'
            resourceType: nvidia.com/gpu
            type: nvidia.com/gpu
          cpuRequest: 8.0
          memoryLimit: 17.179869184
          memoryRequest: 17.179869184
          resourceCpuRequest: 8000m
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 16Gi
pipelineInfo:
  name: flawline-training
root:
  dag:
    tasks:
      anchors:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-anchors
        dependentTasks:
        - ingest
        - plan
        inputs:
          artifacts:
            ingest:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: ingest
          parameters:
            task_config:
              taskOutputParameter:
                outputParameterKey: anchors
                producerTask: plan
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: anchors
      augment:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-augment
        dependentTasks:
        - enhance
        - ingest
        - plan
        inputs:
          artifacts:
            enhance:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: enhance
            ingest:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: ingest
          parameters:
            task_config:
              taskOutputParameter:
                outputParameterKey: augment
                producerTask: plan
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: augment
      enhance:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-enhance
        dependentTasks:
        - ingest
        - plan
        inputs:
          artifacts:
            ingest:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: ingest
          parameters:
            task_config:
              taskOutputParameter:
                outputParameterKey: enhance
                producerTask: plan
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: enhance
      evaluate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-evaluate
        dependentTasks:
        - ingest
        - plan
        - prune
        inputs:
          artifacts:
            ingest:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: ingest
            prune:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: prune
          parameters:
            task_config:
              taskOutputParameter:
                outputParameterKey: evaluate
                producerTask: plan
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: evaluate
      ingest:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-ingest
        dependentTasks:
        - plan
        inputs:
          parameters:
            task_config:
              taskOutputParameter:
                outputParameterKey: ingest
                producerTask: plan
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: ingest
      plan:
        cachingOptions: {}
        componentRef:
          name: comp-plan
        inputs:
          parameters:
            overlay:
              runtimeValue:
                constant: '{}'
            params:
              componentInputParameter: params
        taskInfo:
          name: plan
      prune:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-prune
        dependentTasks:
        - enhance
        - ingest
        - plan
        - train
        inputs:
          artifacts:
            enhance:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: enhance
            ingest:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: ingest
            train:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: train
          parameters:
            task_config:
              taskOutputParameter:
                outputParameterKey: prune
                producerTask: plan
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: prune
      register:
        cachingOptions: {}
        componentRef:
          name: comp-register
        dependentTasks:
        - evaluate
        - plan
        inputs:
          artifacts:
            evaluate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: evaluate
          parameters:
            task_config:
              taskOutputParameter:
                outputParameterKey: register
                producerTask: plan
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: register
      train:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-train
        dependentTasks:
        - anchors
        - augment
        - enhance
        - ingest
        - plan
        inputs:
          artifacts:
            anchors:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: anchors
            augment:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: augment
            enhance:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: enhance
            ingest:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: ingest
          parameters:
            task_config:
              taskOutputParameter:
                outputParameterKey: train
                producerTask: plan
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3600s
          maxRetryCount: 2
        taskInfo:
          name: train
  inputDefinitions:
    parameters:
      params:
        defaultValue: '{"anchors": {"k": 9, "seed": 0, "shapes": [], "start": "kmeans++",
          "strides": []}, "augment": {"blur": 0.1, "blur_sigma": 1.0, "crop": 0.02,
          "cutmix": 0.0, "exposure": 0.15, "flip_horizontal": 0.5, "flip_vertical":
          0.5, "gaussian_noise": 0.15, "hue": 5.0, "lighting": 0.2, "lighting_factor":
          1.6, "mosaic": 0.5, "multi_scale": 0.0, "noise_sigma": 4.0, "paste": 0.5,
          "quarter_turn": 0.0, "rotation": 0.0, "salt_and_pepper": 0.0, "salt_and_pepper_share":
          0.002, "saturation": 0.3, "scale": 0.1, "stretch": 0.75, "unmixed_finish":
          0.2}, "enhance": {"chain": [{"block": null, "clip_limit": 2.0, "grid": 4,
          "op": "clahe"}], "use": "auto"}, "evaluate": {"by_class": false, "class_escape_rates":
          {}, "defective_share": null, "escape_cost": null, "frame_check": true, "ignore":
          [], "images_per_part": null, "min_area_mm2": {}, "min_count": {}, "min_length_mm":
          {}, "min_size": {}, "min_width_mm": {}, "mm_per_pixel": null, "nms_iou":
          null, "target_escape_rate": 0.05, "target_false_reject_rate": 0.05, "threshold":
          null, "verdict_unit": "image"}, "format": 1, "ingest": {"classes": {}, "data":
          "sample.yaml", "given_splits": true, "group_by": null, "image_size": null,
          "seed": 0, "test_share": 0.2, "unlabelled": "stop", "val_share": 0.2}, "prune":
          {"finetune_share": 0.25, "int8": true, "layer_ratio": 0.0, "mirrors": false,
          "ratio": 0.4, "spared_width": 128, "tolerance": 0.01}, "register": {"max_escape_rate":
          null, "max_false_reject_rate": null, "max_latency_ms": null, "min_map50":
          0.05, "name": "flawline", "use_bounds": false}, "train": {"anomaly": "auto",
          "anomaly_backbone": "convnext_atto.d2_in1k", "backbone": "mobilenetv4_conv_small.e2400_r224_in1k",
          "backbone_weights": "pretrained", "batch_size": 16, "decay_at": [], "device":
          "auto", "epochs": 40, "frozen_layers": 1, "learning_rate": 0.002, "loss":
          {"alpha": 0.6, "assigner": "task_aligned", "box": "ciou", "box_weight":
          5.0, "class_weight": 1.0, "gamma": 2.0, "presence": "bce"}, "max_steps":
          null, "min_location_confidence": 0.0, "mixed_precision": true, "momentum":
          0.9, "network": {"activation": null, "attention": false, "dropblock": 0.0,
          "extra_convolution": false, "head": "distance", "neck": "narrow"}, "nms":
          "vote", "optimizer": "muon", "pieces": 1, "rcnn": {"amf_margin": 0.35, "amf_scale":
          30.0, "anchors": "fixed", "classifier": "softmax", "hidden": 1024, "proposal_nms":
          [0.7], "proposals": 1000, "samples": 512, "second_hidden": 1024}, "seed":
          0, "sparsity": 0.0, "start_from": null, "weight_decay": 0.05, "width": 64}}'
        isOptional: true
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-anchors:
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLAWLINE_KUBEFLOW_RUN
          imagePullPolicy: Always
        exec-augment:
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLAWLINE_KUBEFLOW_RUN
          imagePullPolicy: Always
        exec-enhance:
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLAWLINE_KUBEFLOW_RUN
          imagePullPolicy: Always
        exec-evaluate:
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLAWLINE_KUBEFLOW_RUN
          imagePullPolicy: Always
        exec-ingest:
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLAWLINE_KUBEFLOW_RUN
          imagePullPolicy: Always
        exec-plan:
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLAWLINE_KUBEFLOW_RUN
          imagePullPolicy: Always
        exec-prune:
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            sizeLimit: 2Gi
            volumeName: shared-memory
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLAWLINE_KUBEFLOW_RUN
          imagePullPolicy: Always
        exec-register:
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLAWLINE_KUBEFLOW_RUN
          imagePullPolicy: Always
        exec-train:
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            sizeLimit: 2Gi
            volumeName: shared-memory
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLAWLINE_KUBEFLOW_RUN
          imagePullPolicy: Always
