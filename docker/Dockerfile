# Three images: `pipeline` runs the stages, `inference` inspects without torch, and `mlflow` is
# the server in compose.yaml. `make images` builds them.

# Any Linux image with Python 3.11 or newer and its venv module.
ARG BASE=docker.io/library/python:3.11-slim-bookworm


FROM ${BASE} AS builder
RUN python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# As constraints, the pins decide every version and install nothing that an image does not need.
ENV PIP_CONSTRAINT=/build/requirements.txt PIP_FIND_LINKS=/offline/wheels
# 1 takes everything from docker/offline, which `make offline` fills.
ARG OFFLINE=0
ENV PIP_NO_INDEX=$OFFLINE
WORKDIR /build
COPY requirements.txt ./


FROM builder AS wheel
COPY pyproject.toml README.md ./
COPY src src
RUN --mount=type=bind,source=docker/offline,target=/offline \
    pip wheel --no-deps --wheel-dir /dist . && pip install --no-deps --prefix /app /dist/*.whl


# A separate stage, so that other changes to pyproject.toml do not install everything again.
FROM builder AS dependency-list
COPY pyproject.toml ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > dependencies.txt


FROM builder AS pipeline-libraries
COPY --from=dependency-list /build/dependencies.txt ./
# cuda or cpu. PyPI's torch is the CUDA build, and brings its own CUDA libraries.
ARG TORCH=cuda
RUN --mount=type=bind,source=docker/offline,target=/offline \
    case "$TORCH" in \
      cpu) pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch torchvision ;; \
      cuda) ;; \
      *) echo "TORCH is $TORCH. Set it to cuda or cpu." && exit 1 ;; \
    esac \
    && pip install --requirement dependencies.txt


FROM builder AS backbones
# Pretrained backbones that pods can then use without internet, separated by spaces.
ARG BACKBONES="mobilenetv4_conv_small.e2400_r224_in1k convnext_atto.d2_in1k"
RUN --mount=type=bind,source=docker/offline,target=/offline \
    pip install huggingface-hub \
    && export HF_HUB_CACHE=/opt/backbones HF_HUB_OFFLINE=$PIP_NO_INDEX HF_HUB_DISABLE_TELEMETRY=1 \
    && if [ "$PIP_NO_INDEX" = 1 ]; then cp -r /offline/backbones /opt/; else mkdir /opt/backbones; fi \
    && for name in $BACKBONES; do hf download "timm/$name" model.safetensors || exit 1; done \
    && chmod -R a+rX /opt/backbones


FROM builder AS inference-libraries
RUN --mount=type=bind,source=docker/offline,target=/offline \
    pip install numpy onnxruntime opencv-python-headless pillow simplejpeg typer \
    fastapi prometheus-client python-multipart uvicorn


FROM builder AS mlflow-libraries
RUN --mount=type=bind,source=docker/offline,target=/offline \
    pip install boto3 mlflow psycopg2-binary


FROM ${BASE} AS unprivileged
RUN useradd --uid 10001 --create-home flawline
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 MLFLOW_DISABLE_TELEMETRY=true
# A numeric uid, so that Kubernetes can verify that it is not root.
USER 10001
WORKDIR /home/flawline


FROM unprivileged AS mlflow
COPY --from=mlflow-libraries /opt/venv /opt/venv
CMD ["mlflow", "--help"]


FROM unprivileged AS inference
COPY --from=inference-libraries /opt/venv /opt/venv
COPY --from=wheel /app /opt/venv
CMD ["flawline", "predict", "--help"]


FROM unprivileged AS pipeline
COPY --from=pipeline-libraries /opt/venv /opt/venv
COPY --from=backbones /opt/backbones /opt/backbones
# Last, so that new code is one small layer.
COPY --from=wheel /app /opt/venv
ENV HF_HUB_CACHE=/opt/backbones HF_HUB_OFFLINE=1 NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["flawline", "--help"]
