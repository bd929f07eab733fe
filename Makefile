# `make help` lists the targets. What they lack, they install into .cache/ (see tools/setup.sh).

export CGO_ENABLED := 0
export LAB_SIGNPOST := $(CURDIR)/bin/signpost
export PATH := $(CURDIR)/.cache/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
SEEDS ?= 10000
CERTIFICATE_SEEDS ?= 1000
FUZZTIME ?= 20s
RACE ?= ./internal/dns/engine ./internal/dns/zone ./internal/dns/provider/builtin ./internal/kube/... ./internal/publish/... ./internal/cert/... ./internal/hook ./internal/workload
# These run a binary that is built with the race detector, and stops at the first race.
RACE_E2E ?= ./test/e2e/ddns ./test/e2e/workloads ./test/e2e/upgrade
TAGS := bench,differential,live,planted
GENERATED := deploy/chart/files/crds docs/reference internal/api tools/dependencies.txt
MAX_MIB := 75

CLUSTER := kube-apiserver etcd kubectl
SERVERS := $(CLUSTER) kube-controller-manager helm traefik pebble step-ca vault moto_server named dig pdns_server sqlite3 knotd miniupnpd ip nft unshare nsenter chromium jq openssl promtool actionlint git systemd-analyze

.PHONY: help build setup test race demo generate lint verify fuzz soak bench image dist chart

help:
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 10

build: ## Build bin/signpost
	go build -ldflags '-s -w -X github.com/signpost-dev/signpost/internal/app/cli.version=$(VERSION)' -o bin/signpost ./cmd/signpost

setup: ## Install the servers and tools that the tests use
	@tools/setup.sh $(SERVERS)

test: setup build ## Run the unit, property and end-to-end tests
	go test -count=1 -timeout=30m ./...

race: setup build ## Run the concurrent packages, the simulation and some end-to-end tests under the race detector
	CGO_ENABLED=1 go test -race -count=1 -timeout=30m $(RACE)
	CGO_ENABLED=1 go test -race -count=1 -timeout=30m ./test/sim -seeds=10
	CGO_ENABLED=1 go build -race -o .cache/signpost-race ./cmd/signpost
	LAB_SIGNPOST=$(CURDIR)/.cache/signpost-race go test -count=1 -timeout=30m $(RACE_E2E)

demo: build ## Show a name following the public address, a certificate and a failover; KEEP=1 stays up
	@tools/setup.sh $(CLUSTER) pebble
	@go build -o .cache/demo ./test/demo
	@exec .cache/demo $(if $(filter-out 0,$(KEEP)),-keep)

generate: ## Write the CRDs, deep copies, reference pages and the list of the binary's modules
	@tools/setup.sh controller-gen
	.cache/bin/controller-gen object crd paths=./internal/api/... output:crd:dir=deploy/chart/files/crds
	go run ./internal/app/dev/reference
	GOOS=linux go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}' ./cmd/signpost | LC_ALL=C sort -u >tools/dependencies.txt

lint: ## Run go vet and golangci-lint on all code
	@tools/setup.sh golangci-lint
	go vet -tags=$(TAGS) ./...
	.cache/bin/golangci-lint run --allow-serial-runners --build-tags=$(TAGS) ./...

verify: build ## Fail unless the generated files and go.mod are current, and the binary is within MAX_MIB
	@size=$$(wc -c <bin/signpost); [ $$size -le $$(($(MAX_MIB) << 20)) ] || { echo "bin/signpost has $$size bytes, which is over $(MAX_MIB) MiB."; exit 1; }
	@rm -rf .cache/verify && mkdir -p .cache/verify && tar -cf - $(GENERATED) | tar -xf - -C .cache/verify
	@$(MAKE) --no-print-directory generate
	@for dir in $(GENERATED); do diff -ru .cache/verify/$$dir $$dir || { echo 'These files were out of date; make generate has rewritten them.'; exit 1; }; done
	go mod tidy -diff

fuzz: ## Run each fuzz target for FUZZTIME
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' internal | sed 's|/[^/]*:func | |' | while read -r dir target; do \
		echo "$$dir $$target"; go test "./$$dir" -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(FUZZTIME) || exit; done

soak: ## Run the simulation for SEEDS seeds, and show that it catches planted faults
	go test -tags=planted -v ./test/sim -count=1 -timeout=0 -seeds=$(SEEDS)
	go test -tags=planted ./test/certsim -count=1 -timeout=0 -seeds=$(CERTIFICATE_SEEDS)

bench: build ## Measure the built binary and its recovery from faults; BENCH holds arguments
	@tools/setup.sh $(CLUSTER) named knotd dnsperf pebble ip nft unshare nsenter
	go test -tags=bench -count=1 -timeout=0 -v ./test/bench -args $(BENCH)
	go test -count=1 -timeout=30m ./test/e2e/faults -timed
	go test -count=1 -timeout=30m -v ./test/e2e/failover -timed -bench=. -benchtime=4x

image: ## Build dist/image.tar for amd64 and arm64; IMAGE=REGISTRY/NAME:TAG also pushes it
	go run ./internal/app/dev/release -version=$(VERSION) -push=$(IMAGE) image

dist: ## Build archives and checksums for Linux and macOS in dist/
	go run ./internal/app/dev/release -version=$(VERSION) archives

chart: ## Package the Helm chart in dist/, with IMAGE as its default image; VERSION must be like v0.1.0
	@tools/setup.sh helm
	go run ./internal/app/dev/release -version=$(VERSION) -push=$(IMAGE) chart
