# docker build -t signpost .                        the operator; `make image` builds the same without Docker
# docker build -t signpost-hooks --target hooks .   for hooks, with bash, curl, jq and kubectl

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
# The paths are those of shell-operator's image, which hooks and Deployments rely on.
RUN apk add --no-cache bash ca-certificates coreutils curl jq kubectl sed tini \
    && mkdir -p /hooks /frameworks/shell \
    && echo 'source /shell_lib.sh' | tee /frameworks/shell/context.sh >/frameworks/shell/hook.sh \
    && ln -s /shell-operator /signpost \
    && ln -s /shell-operator /usr/local/bin/signpost \
    && ln -s /shell-operator /usr/local/bin/shell-operator \
    && ln -s /usr/bin/kubectl /bin/kubectl
COPY internal/hook/shell_lib.sh /shell_lib.sh
COPY --from=build /signpost /shell-operator
ENV HOME=/tmp SHELL_OPERATOR_HOOKS_DIR=/hooks LOG_TYPE=json
USER 65532:65532
# Dockerfiles written for shell-operator install packages straight after FROM.
ONBUILD USER root
# tini reaps the processes that hooks leave behind. Under this name, the binary takes flags alone to mean `start`.
ENTRYPOINT ["/sbin/tini", "--", "/shell-operator"]
CMD ["start"]

FROM scratch AS signpost
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /signpost /signpost
USER 65532:65532
# No CMD: without a subcommand the binary chooses run, or external-dns when it finds that tool's variables.
ENTRYPOINT ["/signpost"]
