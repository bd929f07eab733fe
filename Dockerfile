# docker build -t signpost .                        the operator; `make image` builds the same without Docker
# docker build -t signpost-hooks --target hooks .   for `signpost hooks`, with bash, jq and kubectl

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY deploy deploy
COPY internal internal
ARG TARGETOS TARGETARCH VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/signpost-dev/signpost/internal/app/cli.version=$VERSION" -o /signpost ./cmd/signpost

FROM alpine:3.22 AS hooks
RUN apk add --no-cache bash ca-certificates coreutils jq kubectl sed tini && mkdir /hooks
COPY internal/hook/shell_lib.sh /shell_lib.sh
COPY --from=build /signpost /signpost
ENV HOME=/tmp
USER 65532:65532
# tini reaps the processes that hooks leave behind.
ENTRYPOINT ["/sbin/tini", "--", "/signpost"]
CMD ["hooks", "--hooks-dir=/hooks"]

FROM scratch AS signpost
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /signpost /signpost
USER 65532:65532
# No CMD: without a subcommand the binary chooses run, or external-dns when it finds that tool's variables.
ENTRYPOINT ["/signpost"]
