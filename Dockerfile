# docker build --build-arg VERSION=1.2.3 -t registry.example.com/redoflow:1.2.3 .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN GOWORK=off GOOS=$TARGETOS GOARCH=$TARGETARCH make build VERSION=$VERSION && mkdir -p /image/etc/redoflow && mkdir -m 1777 /image/tmp

# The program is static and carries its own time zones.
FROM scratch
COPY --from=build /image/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/redoflow /usr/local/bin/redoflow
COPY LICENSE /
ENV PATH=/usr/local/bin USER=redoflow HOME=/tmp
USER 65532:65532
WORKDIR /etc/redoflow
ENTRYPOINT ["redoflow"]
