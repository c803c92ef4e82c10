# One image serves as the operator and as the stock worker. `--target browser` adds Chromium.
# It needs BuildKit: DOCKER_BUILDKIT=1 docker build .

FROM docker.io/library/python:3.11-slim-bookworm AS base
ENV PYTHONUNBUFFERED=1
# Pods have a read-only root, so whatever is not compiled here is compiled again at every start.
RUN python -m compileall -q -j 0 -x '/(tests?|lib2to3|idlelib|site-packages)/' /usr/local/lib/python3.11

FROM base AS builder
RUN pip install --quiet --no-cache-dir --root-user-action ignore uv==0.13.15
WORKDIR /source
COPY pyproject.toml uv.lock ./
# Only `crawlfleet deploy` runs uv, so the image is spared it.
ARG EXPORT="uv export --quiet --frozen --no-dev --no-emit-project --no-emit-package uv --no-header --no-annotate"
RUN $EXPORT --extra kubernetes --extra mongodb --extra postgres --extra s3 -o /build/stock.txt \
    && $EXPORT --extra browser -o /build/browser.txt
COPY README.md LICENSE ./
COPY frontier frontier
COPY store store
COPY handover handover
COPY worker worker
COPY operator operator
COPY client client
COPY console console
COPY cli cli
RUN --mount=type=cache,target=/root/.cache uv build --quiet --wheel -o /build/wheel

FROM base AS libraries
ARG INSTALL="/tmp/uv pip install --quiet --system --no-deps --compile-bytecode --link-mode copy"
RUN --mount=type=cache,target=/root/.cache \
    --mount=from=builder,source=/usr/local/bin/uv,target=/tmp/uv \
    --mount=from=builder,source=/build/stock.txt,target=/tmp/stock.txt \
    $INSTALL --require-hashes -r /tmp/stock.txt

FROM libraries AS browser
# The local cluster's builder cannot run apt-get, and lends this machine's Chromium instead.
RUN command -v chromium || { \
    apt-get update && apt-get install -y --no-install-recommends chromium && rm -r /var/lib/apt/lists/*; }
ARG INSTALL="/tmp/uv pip install --quiet --system --no-deps --compile-bytecode --link-mode copy"
RUN --mount=type=cache,target=/root/.cache \
    --mount=from=builder,source=/usr/local/bin/uv,target=/tmp/uv \
    --mount=from=builder,source=/build/browser.txt,target=/tmp/browser.txt \
    $INSTALL --require-hashes -r /tmp/browser.txt
RUN --mount=from=builder,source=/build/wheel,target=/tmp/wheel \
    pip install --quiet --no-cache-dir --root-user-action ignore --no-index --no-deps /tmp/wheel/*.whl
ENV HOME=/tmp
USER 65532:65532
CMD ["python", "-m", "crawlfleet_operator"]

FROM libraries AS stock
RUN --mount=from=builder,source=/build/wheel,target=/tmp/wheel \
    pip install --quiet --no-cache-dir --root-user-action ignore --no-index --no-deps /tmp/wheel/*.whl
ENV HOME=/tmp
USER 65532:65532
CMD ["python", "-m", "crawlfleet_operator"]
