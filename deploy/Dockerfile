# Build from the repository's root:  docker build -f deploy/Dockerfile -t daskclust:0.1.0 .
FROM python:3.11.14-slim-bookworm

COPY deploy/requirements.txt /tmp/requirements.txt
RUN pip install --no-cache-dir --no-deps --requirement /tmp/requirements.txt
COPY pyproject.toml README.md /tmp/source/
COPY daskclust /tmp/source/daskclust
RUN pip install --no-cache-dir --no-deps /tmp/source && pip check && rm -r /tmp/source /tmp/requirements.txt

# Kernels are compiled for the node's own CPU, at their first use in each pod. Only /tmp needs to be writable.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1
WORKDIR /tmp
USER 10001:10001
CMD ["daskclust", "--help"]
