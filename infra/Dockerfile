# From the repository's root: docker build -f infra/Dockerfile -t toolwitness .
FROM python:3.13.14-slim-trixie AS base

FROM base AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY pipeline pipeline
RUN python -m venv /opt/toolwitness \
    && /opt/toolwitness/bin/pip install --no-cache-dir --constraint constraints.txt '.[tokenizers]'

FROM base
RUN useradd --uid 10001 --user-group --create-home --home-dir /data toolwitness
COPY --from=build /opt/toolwitness /opt/toolwitness
ENV PATH=/opt/toolwitness/bin:$PATH PYTHONUNBUFFERED=1
# A number, so that an orchestrator can tell that it is not root.
USER 10001:10001
WORKDIR /data
EXPOSE 4317 4318 4319
ENTRYPOINT ["toolwitness"]
CMD ["--help"]
