# `make help` lists every target that has a `## ` comment, those in test/*.mk too.

GO ?= go
TOOLS := $(CURDIR)/.tools
GOLANGCI_LINT_VERSION := 2.15.0

# Lambda and the archives need this. Any other setting would compile every dependency again, so all builds have it.
export CGO_ENABLED := 0

# The commit whose stacks, ledgers and job files must keep working.
RELEASE := 4f9a136
RELEASED := $(TOOLS)/released-$(RELEASE)

# A prefix for any test command: whatever the caller's shell holds, nothing under it can reach an AWS account.
SAFE_AWS := env -u AWS_PROFILE -u AWS_DEFAULT_PROFILE -u AWS_SESSION_TOKEN \
	AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1 \
	AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null \
	AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL=http://127.0.0.1:1

# The simulation and the upgrade have runs of their own. The simulation works one coroutine at a time, so it has no races to find.
PACKAGES = $(shell $(GO) list ./... | grep -v -e /test/sim -e /test/upgrade)
# With the race detector, each of these fills two cores.
STACK_SUITES := /test/e2e /test/recipes

.DEFAULT_GOAL := help
.PHONY: help build demo deploy dist test test-race vet lint clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/sluice
	$(GO) build -o bin/sluice ./cmd/sluice

demo: build ## Run a sample batch on the embedded stack
	bin/sluice demo

deploy: build ## Deploy or upgrade the stack in your AWS account (STACK=name PARAMETERS="MaxWorkers=4"; YES=1 asks nothing)
	$(GO) run ./cmd/deploy $(if $(STACK),-stack $(STACK)) $(if $(YES),-yes) $(PARAMETERS)

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST_FLAGS := -trimpath

dist: ## Build the archives for PLATFORMS under dist/, with checksums and completions
	GO="$(GO)" DIST_FLAGS="$(DIST_FLAGS)" cmd/sluice/dist dist $(PLATFORMS)

test: ## Run the tests
	@$(SAFE_AWS) $(GO) test $(PACKAGES)
	@$(SAFE_AWS) $(GO) test ./test/sim -partitions 100000

test-race: ## Run the tests and the functions' processes with the race detector (needs a C compiler)
	@$(SAFE_AWS) CGO_ENABLED=1 $(GO) test -race $(filter-out $(addprefix %,$(STACK_SUITES)),$(PACKAGES))
	@$(SAFE_AWS) CGO_ENABLED=1 $(GO) test -race -p 1 -timeout 30m $(addprefix .,$(STACK_SUITES))

vet: ## Run go vet
	$(GO) vet -tags deploy,localstack,page,postgres,stripe ./...

# A golangci-lint on PATH is used only if it is the pinned version.
GOLANGCI_LINT := $(if $(filter $(GOLANGCI_LINT_VERSION) v$(GOLANGCI_LINT_VERSION),$(shell golangci-lint version --short 2>/dev/null)),\
	$(shell command -v golangci-lint),$(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint)

$(TOOLS)/golangci-lint-%/golangci-lint:
	GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$*

lint: $(GOLANGCI_LINT) ## Run golangci-lint, installing it if need be
	$(GOLANGCI_LINT) run ./...

clean: ## Remove what was built and the tools that were installed
	rm -rf bin dist .aws-sam $(TOOLS)

include $(wildcard test/*.mk)
