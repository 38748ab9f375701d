FROM mambaorg/micromamba:2 AS micromamba

FROM rust:1.95-bookworm
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
RUN rustup component add clippy rustfmt rust-src
