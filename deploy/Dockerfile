# From the top of the tree:
#   docker buildx build -f deploy/Dockerfile --platform linux/amd64,linux/arm64 -t registry.example/bothy:0.1.0 --push .
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --package bothy-agent --package bothy-manager --package bothy
# deploy/image alone decides what the image holds.
RUN deploy/image target/release bothy:build image.tar && tar -xf image.tar layer.tar && mkdir rootfs && tar -xpf layer.tar -C rootfs

FROM scratch
COPY --from=build /src/rootfs/ /
USER 65532:65532
ENV PATH=/usr/local/bin:/bin
CMD ["bothy", "--help"]
