# Ray's nodes, the MLflow server and the nightly job share this image. Build it from the repository root:
#   docker build --file infra/Dockerfile --tag aerograsp .
FROM python:3.11-slim-bookworm

# OSMesa renders the videos. KubeRay's probes use wget, and the cluster launcher uses rsync and ssh.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libosmesa6 openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir --constraint /source/constraints.txt /source psycopg2-binary

# With statistics off, Ray would still send one report, so its address is set to a closed port.
ENV RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9 \
    RAY_worker_niceness=0 \
    MLFLOW_DISABLE_TELEMETRY=true \
    NUMBA_CACHE_DIR=/tmp/numba

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
# Without this file, Ray asks the cloud providers' metadata addresses where it is running.
RUN echo '{}' > ray_bootstrap_config.yaml
