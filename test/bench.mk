# The benchmark. See docs/performance.md.

POWERTOOLS_VERSION := 2.35.0
POWERTOOLS_PEERS := @aws-sdk/client-dynamodb@3.1186.0 @aws-sdk/lib-dynamodb@3.1186.0
POWERTOOLS := $(TOOLS)/powertools-$(POWERTOOLS_VERSION)

$(POWERTOOLS)/installed:
	npm install --silent --no-audit --no-fund --ignore-scripts --save-exact --prefix $(@D) \
		@aws-lambda-powertools/idempotency@$(POWERTOOLS_VERSION) $(POWERTOOLS_PEERS)
	touch $@

# Only the section that runs Powertools needs Node.js.
.PHONY: bench
bench: build $(if $(filter throughput,$(or $(SECTIONS),throughput)),$(POWERTOOLS)/installed) ## Measure speed, cost and budgets against their targets (SECTIONS="skew outage" runs only those)
	@$(GO) build -o $(TOOLS)/bench ./test/bench
	@$(SAFE_AWS) $(TOOLS)/bench -sluice $(CURDIR)/bin/sluice -powertools $(POWERTOOLS) $(SECTIONS)
