# docker build --tag docjoin .
# docker run --rm --volume "$PWD:/data" --user "$(id -u):$(id -g)" docjoin filter samples/events.xml
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --features kafka

FROM debian:bookworm-slim
# Certificates for TLS, zones for --timezone, and the OpenSSL that Kafka's client links to.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 65534 --group 65534 /data
COPY --from=build /source/target/release/docjoin /usr/local/bin/docjoin
ENV XDG_CACHE_HOME=/var/tmp
USER 65534:65534
WORKDIR /data
ENTRYPOINT ["docjoin"]
CMD ["--help"]
