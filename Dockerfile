# Untested: it has not been built or run.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/lakebinder --root /built

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 7480 lakebinder \
    && install --directory --owner lakebinder --mode 700 /data
COPY --from=build /built/bin/lakebinder /usr/local/bin/
USER lakebinder
ENV LAKEBINDER_LISTEN=0.0.0.0:7480 LAKEBINDER_DATA_DIR=/data
VOLUME /data
EXPOSE 7480
HEALTHCHECK --interval=10s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:7480/readyz"]
ENTRYPOINT ["lakebinder"]
CMD ["serve"]
