SEEDS ?= 100000
FIRST ?= 1

.PHONY: sim sim-mutants
sim: ## Run the simulation on SEEDS seeds (100,000) from FIRST, or replay one with SEED=n
	$(GO) test -count=1 -timeout 0 -run '^TestSeeds$$' ./test/sim -seeds $(SEEDS) -first $(FIRST) $(if $(SEED),-v -seed $(SEED))

sim-mutants: ## Show that the simulation fails when any one guard is removed (MUTANTS="epoch fence" runs only those)
	$(GO) run ./test/sim/mutants $(MUTANTS)
