FROM node:26-trixie-slim AS node

FROM python:3.14-slim-trixie AS build
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
WORKDIR /source
COPY . .
# The caches stay out of the image, and spare an upgrade the download of torch.
RUN --mount=type=cache,target=/root/.cache --mount=type=cache,target=/root/.npm \
    python -m venv /opt/mitostudy && /opt/mitostudy/bin/pip install --constraint constraints.txt .

FROM build AS build-with-detectors
RUN --mount=type=cache,target=/root/.cache --mount=type=cache,target=/root/.npm \
    /opt/mitostudy/bin/pip install --constraint constraints.txt '.[detector]'

FROM python:3.14-slim-trixie AS base
# A new volume takes its owner from the folder over which it is mounted.
RUN useradd --uid 10001 --user-group --create-home mitostudy \
    && install -d -o mitostudy -g mitostudy -m 700 /data /secrets
COPY --chmod=755 scripts/make-database-password.sh /usr/local/bin/
ENV PATH=/opt/mitostudy/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    MITOSTUDY_DATA=/data
USER 10001:10001
WORKDIR /data

FROM base AS worker
COPY --from=build-with-detectors /opt/mitostudy /opt/mitostudy
CMD ["mitostudy", "worker"]

# The web server never runs a detector, so its image is several GB smaller.
FROM base AS web
COPY --from=build /opt/mitostudy /opt/mitostudy
EXPOSE 8000
CMD ["mitostudy", "serve", "--host", "0.0.0.0", "--port", "8000"]
