# The command as an image. Build it from dist/: docker build --file Containerfile --tag lakelet .
FROM debian:stable-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates openssl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home lakelet
COPY lakelet /usr/local/bin/
USER lakelet
WORKDIR /home/lakelet
ENTRYPOINT ["lakelet"]
