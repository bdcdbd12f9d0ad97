APPS ?= 1000
SCENARIOS ?= life
PACKAGES ?= ./...
STEPS ?= 1000
# Each soak takes a fresh seed, unless one is given.
SEED := $(or $(SEED),$(strip $(shell od -An -N4 -tu4 /dev/urandom)))
FUZZTIME ?= 20s
VERSION ?= $(shell git describe --tags --always 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
ARCH ?= $(shell go env GOARCH)
CERTIFICATES ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/ssl/cert.pem))

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/flotilla
CLUSTER := $(CACHE)/kubernetes-1.34.3
GITEA := $(CACHE)/gitea-1.25.5
SOPS := $(CACHE)/sops-3.13.1
PROMTOOL := $(CACHE)/promtool
LINTER := $(CACHE)/golangci-lint
export PATH := $(PATH):$(CLUSTER)/bin:$(SOPS)/bin:$(GITEA)/bin:$(PROMTOOL)/bin:$(LINTER)/bin
export CGO_ENABLED := 0
# SOPS links a client for Google Cloud Storage, which Flotilla never calls. The tag leaves out that client's service mesh, a tenth of the binary.
export GOFLAGS := $(shell go env GOFLAGS) -tags=disable_grpc_modules

.PHONY: build cluster sops web-tools web demo test race soak bench fuzz lint generate dist image

build:
	go build -o bin/flotilla ./cmd/flotilla

cluster:
	@hack/install-cluster.sh "$(CLUSTER)"

sops:
	@hack/install-sops.sh "$(SOPS)"

web-tools:
	@hack/install-web.sh

# The bundle is committed, so that building Flotilla needs no Node.
web: web-tools
	rm -rf internal/ui/dist
	cd web && npm run --silent build

demo: build cluster
	@go build -o bin/demo ./test/demo
	@bin/demo $(if $(filter-out 0,$(ONCE)),-once)

# The tests run the binary, which Go's test cache does not know of.
test: build cluster sops web-tools
	@hack/install-promtool.sh "$(PROMTOOL)"
	@hack/install-chromium.sh
	@hack/install-gitea.sh "$(GITEA)"
	go test -count=1 -timeout 30m $(PACKAGES) $(if $(RUN),-run '$(RUN)') $(TESTFLAGS)

# The controller is built with the detector too. It is a process of its own, so its reports go to files.
# client-go's mutation detector ends it if it changes an object of its cache.
RACE_TESTS ?= TestSoak|TestRollingSync|TestRestore|TestObjectsMove|TestReplica|TestRestart|AcrossReplicas|TestSetPlaces|TestDeadCluster|TestPhasesAndWaves|TestCommitStatus|TestEachService|TestTeamsSeeOnlyTheirOwn
RACE := CGO_ENABLED=1 GOFLAGS="$$(go env GOFLAGS) -race"
race: cluster sops web-tools
	$(RACE) go test -count=1 ./internal/... ./generators/... ./render/...
	rm -rf bin/races && mkdir -p bin/races
	$(RACE) KUBE_CACHE_MUTATION_DETECTOR=true GORACE="log_path=$(CURDIR)/bin/races/report" go test -count=1 -timeout 30m ./test/e2e -run '$(RACE_TESTS)'; \
		status=$$?; ! grep -r -h '' bin/races && exit $$status

soak: build cluster
	@echo "To repeat these steps: make soak SEED=$(SEED) STEPS=$(STEPS)"
	go test -count=1 -timeout 3h ./test/e2e -run 'TestSoak|TestAnyChainOfChanges' -v -soak.steps $(STEPS) -soak.seed $(SEED)

bench: build cluster web-tools
	@go build -o bin/bench ./test/bench
	@bin/bench -apps $(APPS) -scenarios $(SCENARIOS) $(BENCHFLAGS)

fuzz:
	@set -e; grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=: read -r file target; do \
		go test "$$(dirname $$file)" -run '^$$' -fuzz "^$${target#func }$$" -fuzztime $(FUZZTIME); \
	done

# The linter's cache holds absolute paths, so one shared with another checkout defeats the exclusions by path.
lint: web-tools
	cd web && npm run --silent lint
	@command -v golangci-lint >/dev/null || micromamba create --yes --quiet --prefix "$(LINTER)" --override-channels --channel conda-forge golangci-lint
	go vet ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" golangci-lint run ./...

generate:
	go build -C tools -o ../bin/controller-gen sigs.k8s.io/controller-tools/cmd/controller-gen
	bin/controller-gen object crd paths=./api/... output:crd:dir=config/crd
	go run ./hack/reference

dist:
	hack/dist.sh "$(VERSION)" $(PLATFORMS)

image:
	hack/dist.sh "$(VERSION)" linux/$(ARCH)
	rm -rf dist/image
	go run ./hack/image -binary dist/linux_$(ARCH)/flotilla -certificates "$(CERTIFICATES)" -architecture $(ARCH) -version "$(VERSION)" -out dist/image
	tar -cf "dist/flotilla_$(VERSION)_linux_$(ARCH).oci.tar" -C dist/image oci-layout index.json blobs
