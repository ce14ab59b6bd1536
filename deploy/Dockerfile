# Both servers and the CLI. From the top of the checkout:
#     docker build -f deploy/Dockerfile -t mirage .
# With `--target programs`, the image also has Python, pandas and git for scripts to run.
FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --locked --release -p mirage-cli -p mirage-data-plane -p mirage-command-plane \
        --features mirage-cli/azure,mirage-cli/gcs,mirage-cli/sftp,mirage-cli/webdav \
        --features mirage-cli/mongodb,mirage-cli/mysql,mirage-cli/redis \
    && mkdir -p /out/bin /out/state \
    && cp target/release/mirage target/release/mirage-data-plane target/release/mirage-command-plane /out/bin
# SFTP runs ssh. It goes along with the libraries that the final image lacks.
RUN mkdir -p /out/lib && cp /usr/bin/ssh /out/bin \
    && ldd /usr/bin/ssh | awk '$2 == "=>" && $1 !~ /^lib(c|crypto|resolv)\.so/ { print $3 }' | xargs cp -L -t /out/lib

FROM debian:trixie-slim AS programs
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client \
        python3 python3-matplotlib python3-pandas python3-pip python3-pytest python3-venv sqlite3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --no-create-home nonroot
# Debian has no pyarrow, with which pandas reads Parquet.
RUN pip install --no-cache-dir --break-system-packages pyarrow
COPY --from=build /out/bin/mirage* /usr/local/bin/
COPY --from=build --chown=65532:65532 /out/state /var/lib/mirage
USER 65532:65532
EXPOSE 7410 7411
CMD ["mirage", "--help"]

# The default, since it is last. It has libc, authorities and time zones, and no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /out/bin/ /usr/local/bin/
COPY --from=build /out/lib/ /usr/lib/
COPY --from=build --chown=65532:65532 /out/state /var/lib/mirage
USER 65532:65532
EXPOSE 7410 7411
CMD ["mirage", "--help"]
