# Build from the repository's root. To put your own team in the image:
#   docker build --file deploy/Dockerfile --build-context team=FOLDER --tag chordal .
# BASE can be any Debian image whose `python` is 3.11 or later, and has venv.
ARG BASE=python:3.11-slim-bookworm

FROM scratch AS team
COPY examples/review /

FROM $BASE AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/chordal \
    && /opt/chordal/bin/pip install --no-cache-dir --constraint requirements.lock '.[otel,review]'
COPY --from=team / /team
# The image's user must read the team, even if only its owner could.
RUN chmod -R a+rX /team \
    && if [ -f /team/requirements.txt ]; then \
        /opt/chordal/bin/pip install --no-cache-dir --constraint requirements.lock \
            --requirement /team/requirements.txt; \
    fi

FROM $BASE
# A new volume at /store takes that folder's owner.
# git holds workspaces, bubblewrap is the sandbox, and tini reaps what a worker's programs leave.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /tmp --no-create-home chordal \
    && install --directory --owner 10001 --mode 700 /store
COPY --from=build /opt/chordal /opt/chordal
COPY --from=build /team /team
ENV PATH=/opt/chordal/bin:$PATH CHORDAL_TEAM=/team PYTHONUNBUFFERED=1
USER 10001
WORKDIR /tmp
ENTRYPOINT ["tini", "--", "chordal"]
CMD ["--help"]
