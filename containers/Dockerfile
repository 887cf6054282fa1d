# Fairstep fills ./rootfs from two locks before it builds this: /opt/base from base.yaml, and /opt/env from the
# arm's environment. Nothing is run or pulled, so a build needs no network. Docker and Podman both read it.
FROM scratch
COPY rootfs /

ARG LOCK
ARG BASE_LOCK
LABEL fairstep.environment.lock=$LOCK fairstep.base.lock=$BASE_LOCK
ENV PATH=/opt/env/bin:/bin
CMD ["python"]
