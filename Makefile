# A thin front for the `workbook` binary. `make help` lists the targets.

.DEFAULT_GOAL := help
.SUFFIXES:
MAKEFLAGS += --no-print-directory

export CARGO_TARGET_DIR := $(CURDIR)/target
WORKBOOK := target/debug/workbook
# The learner's commands alone, which are much quicker to build.
LEARNER := target/debug/learners-workbook

# `make check-exercise 8` names two goals, and the second is an argument of the first. Only the
# words after a target that takes some get a rule that does nothing, so a typo is still an error.
TAKES_WORDS := watch check-exercise run-exercise progress hint solution reset record hunt mark \
	test-hunt test-variants test-cheats test-full-plane test-kind-vm soak bench
ifneq ($(filter $(firstword $(MAKECMDGOALS)),$(TAKES_WORDS)),)
WORDS := $(filter-out $(firstword $(MAKECMDGOALS)),$(MAKECMDGOALS))
ifneq ($(WORDS),)
.PHONY: $(WORDS)
$(WORDS):
	@:
endif
endif

# A variable counts only on make's command line: an exported N or SEED means something else.
given = $(if $(filter command line,$(origin $1)),$(value $1))
quote = '$(subst ','\'',$1)'
option = $(if $(call given,$2),$1=$(call quote,$(call given,$2)))
flag = $(if $(filter-out 0 no false,$(call given,$2)),$1)
unexport PROBE FILE SUBMISSIONS OUT RUBRIC GRADEBOOK COLUMN SCENARIO PLAN KINDS BUDGET SCENE OBJECT KIND ACTOR \
	ROSTER PART MINUTES FROM

EXERCISES = $(WORDS) $(call given,N)
NEED_EXERCISE = $(if $(strip $(EXERCISES)),,$(error Which exercise? For example: make $@ 1))
ON = $(call option,--cluster,CLUSTER)
HOW = $(ON) $(call flag,--solution,SOLUTION) $(call option,--seed,SEED) $(call option,--probe,PROBE)
TRACE = $(if $(call given,FILE),$(call quote,$(call given,FILE)))
PACKAGES := $(addprefix --package ,authoring bench classroom cluster course drills editions host hunt lab learner probe proxy submissions trace workbook)
FETCHER := --manifest-path crates/fetch/Cargo.toml
SHIP_IT := --manifest-path examples/ship-it/Cargo.toml
VERIFY = $(WORKBOOK) dev verify $(call option,--seeds,SEEDS) $(call option,--jobs,JOBS) \
	$(call option,--shard,SHARD)

# cargo is called only when the checker's own source has changed.
SOURCES := Cargo.toml Cargo.lock $(shell find crates -name '*.rs' -o -name Cargo.toml)
define build
@command -v cargo >/dev/null || { echo "Rust is needed: https://rustup.rs" >&2; exit 2; }
@test -x $@ || echo "Building the checker. The first time takes a few minutes." >&2
@cargo build --package $1
@touch $@
endef

# Until the whole is built, the learner's program answers to its name.
$(LEARNER): $(SOURCES)
	$(call build,learner)
	@test -e $(WORKBOOK) || ln -sf $(@F) $(WORKBOOK)

.PHONY: $(shell test -L $(WORKBOOK) && echo $(WORKBOOK))
$(WORKBOOK): $(SOURCES)
	@test ! -L $@ || rm $@
	$(call build,workbook)

# What a learner turns to when a manifest is broken, or the disk is full, must not need cargo. So any
# build will do.
ANY := $(firstword $(shell ls -t $(LEARNER) $(WORKBOOK) 2>/dev/null) $(LEARNER))
ANY_BUILD := $(if $(wildcard $(ANY)),,$(ANY))

.PHONY: help demo watch check-exercise run-exercise progress hint solution reset trace page \
	cluster-up cluster-down book serve fetch doctor test test-unit test-variants test-kind \
	test-full-plane test-pages test-fetch test-install replay-upstream lint record dist \
	submit grade handout gradescope test-class test-gradescope test-cheats test-clients soak bench \
	test-kind-vm test-ship-it test-targets hunt test-hunt mark deals unseal update clean test-term

help:
	@awk -F ' *## *' '/^## /{ print "\n" $$2 } /^[a-z-]+:.*## /{ printf "  make %-24s %s\n", $$2, $$3 }' Makefile
	@echo
	@echo "A check also takes SEED=7, SOLUTION=1, JSON=1, CLUSTER=kind and PROBE='COMMAND'."
	@echo "docs/commands.md has every variable."

## Learning

demo: $(LEARNER) ## demo ## see a race lost, and then won
	@$(LEARNER) demo $(ON)

watch: $(LEARNER) ## watch [N] ## check on each save, from where you left off
	@$(LEARNER) watch $(EXERCISES) $(ON) $(call option,--seed,SEED)

check-exercise: $(LEARNER) ## check-exercise N ## build your probe, run its drill, give a verdict
	@$(NEED_EXERCISE)$(LEARNER) check $(EXERCISES) $(HOW) $(call flag,--json,JSON)

run-exercise: $(LEARNER) ## run-exercise N ## the same drill, shown live, with no verdict
	@$(NEED_EXERCISE)$(LEARNER) run $(EXERCISES) $(HOW)

progress: $(ANY_BUILD) ## progress [N] ## where you stand, and the marks for your notes
	@$(ANY) progress $(EXERCISES)

hint: $(ANY_BUILD) ## hint N ## the next of three hints
	@$(NEED_EXERCISE)$(ANY) hint $(EXERCISES)

solution: $(ANY_BUILD) ## solution N ## how the solution differs from your code
	@$(NEED_EXERCISE)$(ANY) solution $(EXERCISES) $(call flag,--yes,YES)

reset: $(ANY_BUILD) ## reset N ## start again, with a backup. BLANK=1 is harder, and SEED=2 deals a case
	@$(NEED_EXERCISE)$(ANY) reset $(EXERCISES) $(call option,--seed,SEED) $(call flag,--blank,BLANK)

trace: $(ANY_BUILD) ## trace [FILE=PATH] ## the rows of a run. Also SCENE, OBJECT, KIND, ACTOR, CHANGES=1, CACHE=1
	@$(ANY) trace $(call option,--scene,SCENE) $(call option,--object,OBJECT) \
		$(call option,--kind,KIND) $(call option,--actor,ACTOR) $(call flag,--changes,CHANGES) \
		$(call flag,--cache,CACHE) $(TRACE)

page: $(ANY_BUILD) ## page [FILE=PATH] ## the same run, as a page to step through
	@$(ANY) page $(TRACE)

cluster-up: $(LEARNER) ## cluster-up [FLEET=1] ## keep a cluster, for ./lab kubectl and for faster checks
	@$(LEARNER) cluster up $(ON) $(call flag,--fleet,FLEET)

cluster-down: $(ANY_BUILD) ## cluster-down ## remove it
	@$(ANY) cluster down $(ON)

book: $(WORKBOOK) ## book ## build the book into book/
	@$(WORKBOOK) book

serve: $(WORKBOOK) ## serve ## read the book at http://127.0.0.1:3000
	@$(WORKBOOK) serve

fetch: $(LEARNER) ## fetch ## download all that is needed to work with no network
	@cargo fetch --quiet
	@$(LEARNER) fetch

doctor: $(ANY_BUILD) ## doctor ## see what this machine lacks, and how to mend it
	@$(ANY) doctor

clean: $(ANY_BUILD) ## clean ## free the space of old traces, hunts and the compiler's caches
	@$(ANY) clean

update: ## update [FROM=DIR] ## take up a later release, and keep your work
	@sh scripts/update.sh $(if $(call given,FROM),$(call quote,$(call given,FROM)))

submit: $(WORKBOOK) ## submit ## pack your work for an instructor
	@$(WORKBOOK) submit $(call flag,--anyway,ANYWAY)

## Hunting

# In `make bench hunt` it is a figure's name.
ifeq ($(filter hunt,$(WORDS)),)
hunt: $(WORKBOOK) ## hunt N ## find races in exercise N, or by SCENARIO=DIR PROBE='COMMAND'
	@$(if $(strip $(EXERCISES) $(call given,SCENARIO)),,$(error Where? For example: make hunt 28, or make hunt SCENARIO=DIR PROBE='COMMAND'))
	@$(WORKBOOK) hunt $(HOW) $(call option,--kinds,KINDS) $(call option,--plan,PLAN) \
		$(call option,--budget,BUDGET) $(call option,--jobs,JOBS) $(call option,--shard,SHARD) \
		$(call option,--out,OUT) $(call flag,--json,JSON) \
		-- $(EXERCISES) $(if $(call given,SCENARIO),$(call quote,$(call given,SCENARIO)))
endif

## Teaching

grade: $(WORKBOOK) ## grade SUBMISSIONS=PATH ## grade a class, into grades/ or OUT=DIR
	@$(if $(call given,SUBMISSIONS),,$(error Whose work? For example: make grade SUBMISSIONS=class.zip))
	@$(WORKBOOK) grade $(call option,--out,OUT) $(call option,--rubric,RUBRIC) $(ON) \
		$(call option,--gradebook,GRADEBOOK) $(call option,--column,COLUMN) $(call option,--jobs,JOBS) \
		$(call option,--roster,ROSTER) $(call option,--minutes,MINUTES) \
		$(call option,--shard,SHARD) $(call flag,--no-sandbox,NO_SANDBOX) \
		-- $(call quote,$(call given,SUBMISSIONS))

mark: $(WORKBOOK) ## mark N.Q ## mark question Q of exercise N across the class
	@$(if $(strip $(EXERCISES)),,$(error Which question? For example: make mark 9.2))
	@$(WORKBOOK) mark $(EXERCISES) $(call option,--out,OUT)

handout: $(WORKBOOK) ## handout [SEALED=1] ## a copy with no solutions, in handout/ or OUT=DIR
	@$(WORKBOOK) handout $(call flag,--sealed,SEALED) $(if $(call given,OUT),-- $(call quote,$(call given,OUT)))

unseal: $(WORKBOOK) ## unseal PART=II ## put the answers to a part into a sealed handout
	@$(if $(call given,PART),,$(error Which part? For example: make unseal PART=I))
	@$(WORKBOOK) unseal $(call option,--out,OUT) -- $(call quote,$(call given,PART))

deals: $(WORKBOOK) ## deals ROSTER=FILE ## each student's own deal of the cases, in deals/
	@$(if $(call given,ROSTER),,$(error For whom? For example: make deals ROSTER=roster.csv))
	@$(WORKBOOK) deals $(call option,--out,OUT) -- $(call quote,$(call given,ROSTER))

gradescope: $(WORKBOOK) ## gradescope ## an autograder zip, by RUBRIC=FILE
	@$(WORKBOOK) gradescope $(call option,--rubric,RUBRIC) $(call option,--minutes,MINUTES) $(call option,--out,OUT)

## Working on the course

test: $(WORKBOOK) ## test ## unit tests, lessons, starters and solutions (SEEDS=20 for more)
	cargo test $(PACKAGES)
	$(WORKBOOK) dev lessons $(ON)
	$(VERIFY) $(ON) --only starters,solutions

test-variants: $(WORKBOOK) ## test-variants [N] ## every variant, deal and blank gets its stated verdict
	$(VERIFY) $(ON) --only variants,deals,blanks $(EXERCISES)

# Most of them only wait, so more run at once.
test-cheats: $(WORKBOOK) ## test-cheats [N] ## every drill sees through three ways to dodge it
	$(VERIFY) $(ON) $(if $(call given,JOBS),,--jobs=10) --only cheats $(EXERCISES)

test-clients: $(WORKBOOK) ## test-clients ## the answers in Python and Go, with their guards and without
	SEEDS=$(or $(call given,SEEDS),1) scripts/test-clients.sh

test-hunt: $(WORKBOOK) ## test-hunt [NAME] ## hunts find known bugs, and raise no false alarm (QUICK=1)
	@scripts/test-hunt.sh $(call flag,--quick,QUICK) $(WORDS)

test-unit: ## test-unit ## the tests that need no cluster
	cargo test --lib --bins $(PACKAGES)

test-kind: $(WORKBOOK) ## test-kind ## every starter and solution, on kind
	$(VERIFY) --cluster kind --only starters,solutions

test-kind-vm: $(WORKBOOK) ## test-kind-vm [N] ## the same, in an emulated machine; goes on after a stop
	@scripts/kind-vm/guest.sh scripts/kind-vm/test.sh $(EXERCISES)

test-ship-it: $(WORKBOOK) ## test-ship-it ## one step of that: the capstone's operator as a Deployment
	@scripts/kind-vm/guest.sh scripts/kind-vm/ship.sh

test-targets: ## test-targets ## type-check for macOS, and for Linux on Arm
	@scripts/test-targets.sh

test-full-plane: $(WORKBOOK) ## test-full-plane [N] ## every drill, on a control plane set up as kind's is
	@test -n "$$ETCD" || scripts/debian-packages.sh target/debian-etcd etcd-server >/dev/null || \
		{ echo "Or set ETCD to an etcd of 3.5.13 or later." >&2; exit 2; }
	$(VERIFY) $(call option,--only,ONLY) $(EXERCISES) \
		--full-plane "$${ETCD:-target/debian-etcd/unpacked/usr/bin/etcd}"

test-pages: book ## test-pages ## the book and the page of a run, in headless Chromium
	scripts/test-pages.sh

test-fetch: ## test-fetch ## the fetcher that stands in for micromamba
	cargo test $(FETCHER) --target-dir target/fetch --locked

test-install: $(if $(filter git,$(call given,WAY)),,dist) ## test-install [WAY=git|archive] ## install into an empty home, and solve exercise 1
	scripts/test-install.sh $(call given,WAY)

test-class: ## test-class ## grade a made-up class of 30 in each input shape
	cargo test $(PACKAGES) --test cli -- --ignored --nocapture a_class_of_30

test-term: $(WORKBOOK) ## test-term ## take a made-up class of 60 through a term, into target/term
	cargo test $(PACKAGES) --test cli -- --ignored --nocapture a_class_of_60

test-gradescope: $(WORKBOOK) ## test-gradescope ## run the autograder's two scripts, as root
	scripts/test-gradescope.sh

replay-upstream: $(WORKBOOK) ## replay-upstream ## wedge the real controllers of Kubernetes 1.18
	@$(WORKBOOK) dev replay-upstream

lint: ## lint ## rustfmt, clippy, shellcheck, and that no starter is edited
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- --deny warnings
	cargo fmt $(FETCHER) --check
	cargo clippy $(FETCHER) --target-dir target/fetch --locked --all-targets -- --deny warnings
	cargo fmt $(SHIP_IT) --check
	cargo clippy $(SHIP_IT) --locked --all-targets -- --deny warnings
	git ls-files -z '*.sh' .ci/run lab | xargs -0 shellcheck --external-sources
	@for starter in exercises/*/.starter; do \
		diff -r -x .starter -x exercise.toml -x scenario "$$starter" "$$starter/.." || exit 1; \
	done

soak: $(WORKBOOK) ## soak [N] ## every program on seven seeds, idle and busy; goes on after a stop
	@$(WORKBOOK) dev soak $(call option,--seeds,SEEDS) $(call option,--busy-seeds,BUSY_SEEDS) \
		$(call option,--jobs,JOBS) $(ON) $(EXERCISES)

bench: fetch ## bench [NAME] ## how long a verdict takes, as ratios, into target/bench.json (STRICT=1)
	@cargo build --quiet --package workbook
	@cargo run --quiet --package bench -- $(call flag,--strict,STRICT) $(WORDS)

record: $(WORKBOOK) ## record [N] ## record again the runs that the book shows
	@$(WORKBOOK) dev record $(EXERCISES)

dist: book ## dist ## an archive with the binary and the book, in target/dist
	cargo build --release --locked --package workbook
	@scripts/dist.sh target/release/workbook target/dist
