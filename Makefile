# A thin front for the `workbook` binary. A bare `make` lists a learner's targets, and `make help` all.

.DEFAULT_GOAL := learner-help
.SUFFIXES:
MAKEFLAGS += --no-print-directory

export CARGO_TARGET_DIR := $(CURDIR)/target
WORKBOOK := target/debug/workbook
# The learner's commands alone, which are much quicker to build.
LEARNER := target/debug/learners-workbook

# `make check-exercise 8` names two goals, and the second is an argument of the first. Only the
# words after a target that takes some get a rule that does nothing, so a typo is still an error.
TAKES_WORDS := watch check-exercise run-exercise progress hint solution reset record hunt mark \
	test-hunt test-chainsaw test-variants test-mutants test-cheats test-full-plane test-kind-vm soak bench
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
# `test-fetch` and `test-pages` test the two crates that are left out, because few people need their dependencies.
# The tests of `lab` cover `probe-clock`.
CRATES := $(filter-out cmdrun fetch probe-clock,$(patsubst crates/%/Cargo.toml,%,$(wildcard crates/*/Cargo.toml)))
PACKAGES := $(addprefix --package ,$(CRATES))
FETCHER := --manifest-path crates/fetch/Cargo.toml
SHIP_IT := --manifest-path examples/ship-it/Cargo.toml
VERIFY = $(WORKBOOK) dev verify $(call option,--seeds,SEEDS) $(call option,--shard,SHARD)
# The value of JOBS, or else the argument.
jobs = $(or $(call option,--jobs,JOBS),--jobs=$1)

# cargo is called only when the checker's own source has changed.
SOURCES := Cargo.toml Cargo.lock $(shell find crates -name '*.rs' -o -name Cargo.toml)
define build
@command -v cargo >/dev/null || { echo "Rust is needed: https://rustup.rs" >&2; exit 2; }
@test -x $@ || echo "Building the checker. The first time takes a few minutes." >&2
@cargo build --package $1
@touch $@
endef

# Until the full `workbook` is built, its path is a link to the learner's smaller program.
$(LEARNER): $(SOURCES)
	$(call build,learner)
	@test -e $(WORKBOOK) || ln -sf $(@F) $(WORKBOOK)

.PHONY: $(shell test -L $(WORKBOOK) && echo $(WORKBOOK))
$(WORKBOOK): $(SOURCES)
	@test ! -L $@ || rm $@
	$(call build,workbook)

# Commands that a learner needs when a manifest is broken, or the disk is full, must not call cargo.
# They use whichever binary was built last.
ANY := $(firstword $(shell ls -t $(LEARNER) $(WORKBOOK) 2>/dev/null) $(LEARNER))
ANY_BUILD := $(if $(wildcard $(ANY)),,$(ANY))

# The marker of a line of help. Versions of make differ on `#` inside a function call.
HELP := \#\#

# Each target with a line of help is a command, and not a file.
.PHONY: learner-help help $(shell sed -n 's/^\([a-z-]*\):.*$(HELP) .*/\1/p' Makefile)

# Prints the headings and the help lines of this file, up to the heading that is the argument.
list_targets = awk -F ' *$(HELP) *' '$$2 == "$1" { exit } /^$(HELP) /{ print "\n" $$2 } \
	/^[a-z-]+:.*$(HELP) /{ printf "  make %-24s %s\n", $$2, $$3 }' Makefile

learner-help:
	@$(call list_targets,More for learners)
	@echo
	@echo 'Start with `make demo`. `make help` lists the other targets.'

help:
	@$(call list_targets,none)
	@echo
	@echo "A check also takes SEED=7, SOLUTION=1, JSON=1, CLUSTER=kind and PROBE='COMMAND'."
	@echo "docs/commands.md has every variable."

## Learning

demo: $(LEARNER) ## demo ## see a race break a controller, and then see it fixed
	@$(LEARNER) demo $(ON)

serve: $(WORKBOOK) ## serve ## read the book at http://127.0.0.1:3000
	@$(WORKBOOK) serve

watch: $(LEARNER) ## watch [N] ## check on each save, from where you left off. ROUTE=core is the short course
	@$(LEARNER) watch $(EXERCISES) $(ON) $(call option,--route,ROUTE) $(call option,--seed,SEED)

check-exercise: $(LEARNER) ## check-exercise N ## build your probe, run its drill, give a verdict
	@$(NEED_EXERCISE)$(LEARNER) check $(EXERCISES) $(HOW) $(call flag,--json,JSON)

hint: $(ANY_BUILD) ## hint N ## show the next of three hints
	@$(NEED_EXERCISE)$(ANY) hint $(EXERCISES)

solution: $(ANY_BUILD) ## solution N ## show how the solution differs from your code
	@$(NEED_EXERCISE)$(ANY) solution $(EXERCISES) $(call flag,--yes,YES)

progress: $(ANY_BUILD) ## progress [N] ## show your progress, and the marks for your notes
	@$(ANY) progress $(EXERCISES) $(call option,--route,ROUTE)

trace: $(ANY_BUILD) ## trace [FILE=PATH] ## show a run. Also SCENE, OBJECT, KIND, ACTOR, CHANGES=1, CACHE=1
	@$(ANY) trace $(call option,--scene,SCENE) $(call option,--object,OBJECT) \
		$(call option,--kind,KIND) $(call option,--actor,ACTOR) $(call flag,--changes,CHANGES) \
		$(call flag,--cache,CACHE) $(TRACE)

page: $(ANY_BUILD) ## page [FILE=PATH] ## show the same run as a page to step through
	@$(ANY) page $(TRACE)

reset: $(ANY_BUILD) ## reset N ## start again, with a backup. BLANK=1 is harder, SEED=2 varies a case
	@$(NEED_EXERCISE)$(ANY) reset $(EXERCISES) $(call option,--seed,SEED) $(call flag,--blank,BLANK)

cluster-up: $(LEARNER) ## cluster-up [FLEET=1] ## keep a cluster running, for ./lab kubectl and faster checks
	@$(LEARNER) cluster up $(ON) $(call flag,--fleet,FLEET)

cluster-down: $(ANY_BUILD) ## cluster-down ## remove that cluster
	@$(ANY) cluster down $(ON)

cloud: $(LEARNER) ## cloud ## run the cloud service of exercise 42, to try it by hand
	@$(LEARNER) cloud

doctor: $(ANY_BUILD) ## doctor ## see what this machine lacks, and how to fix it
	@$(ANY) doctor

## More for learners

run-exercise: $(LEARNER) ## run-exercise N ## run the drill and show it live, with no verdict
	@$(NEED_EXERCISE)$(LEARNER) run $(EXERCISES) $(HOW)

book: $(WORKBOOK) ## book ## build the book into book/
	@$(WORKBOOK) book

fetch: $(LEARNER) ## fetch ## download everything that you need to work offline
	@cargo fetch --quiet
	@$(LEARNER) fetch

clean: $(ANY_BUILD) ## clean ## delete old traces, hunts and compiler caches
	@$(ANY) clean

update: ## update [FROM=DIR] ## move to a later release, and keep your work
	@sh scripts/update.sh $(if $(call given,FROM),$(call quote,$(call given,FROM)))

submit: $(WORKBOOK) ## submit ## pack your work for an instructor
	@$(WORKBOOK) submit $(call flag,--anyway,ANYWAY)

## Hunting

# In `make bench hunt` it is a figure's name.
ifeq ($(filter hunt,$(WORDS)),)
hunt: $(WORKBOOK) ## hunt N ## find races in exercise N, or in SCENARIO=DIR PROBE='COMMAND'
	@$(if $(strip $(EXERCISES) $(call given,SCENARIO)),,$(error Where? For example: make hunt 28, or make hunt SCENARIO=DIR PROBE='COMMAND'))
	@$(WORKBOOK) hunt $(HOW) $(call option,--kinds,KINDS) $(call option,--faults,FAULTS) $(call option,--plan,PLAN) \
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

handout: $(WORKBOOK) ## handout [SEALED=1] ## write a copy with no solutions, in handout/ or OUT=DIR
	@$(WORKBOOK) handout $(call flag,--sealed,SEALED) $(if $(call given,OUT),-- $(call quote,$(call given,OUT)))

unseal: $(WORKBOOK) ## unseal PART=II ## put the answers to a part into a sealed handout
	@$(if $(call given,PART),,$(error Which part? For example: make unseal PART=I))
	@$(WORKBOOK) unseal $(call option,--out,OUT) -- $(call quote,$(call given,PART))

deals: $(WORKBOOK) ## deals ROSTER=FILE ## write each student's own version of the cases, in deals/
	@$(if $(call given,ROSTER),,$(error For whom? For example: make deals ROSTER=roster.csv))
	@$(WORKBOOK) deals $(call option,--out,OUT) -- $(call quote,$(call given,ROSTER))

gradescope: $(WORKBOOK) ## gradescope ## write an autograder zip, from RUBRIC=FILE
	@$(WORKBOOK) gradescope $(call option,--rubric,RUBRIC) $(call option,--minutes,MINUTES) $(call option,--out,OUT)

## Working on the course

CLI_TESTS = cargo test $(PACKAGES) --test cli -- --test-threads=$$(($$(getconf _NPROCESSORS_ONLN) + 1))
SLOW_CLI_TESTS := hunting:: hunt_projects:: hunt_safety:: sandbox:: uploads:: grade_books:: a_small_class_is_graded

# The order keeps both cores of a small machine at work. The libraries' tests mostly wait for
# servers, so the probes are compiled meanwhile, at the lowest priority. The pipe only makes the two
# run together, and stop together on Ctrl-C. The last command reports a probe that did not compile.
TESTED := --lessons --only starters,solutions
test: ## test ## Rust tests, lessons, starters and solutions (SEEDS=20 for more)
	cargo test $(PACKAGES) --no-run
	nice -n 19 $(VERIFY) $(TESTED) --build-only >&2 | \
		cargo test $(addprefix --package ,$(filter-out workbook,$(CRATES)))
	$(CLI_TESTS) $(addprefix --skip ,$(SLOW_CLI_TESTS))
	$(VERIFY) $(TESTED) $(ON) $(call jobs,4)

test-slow: ## test-slow ## the command-line tests that run whole hunts, or grade in the sandbox
	$(CLI_TESTS) $(SLOW_CLI_TESTS)

test-all: ## test-all ## every suite, for hours. It resumes after a stop
	@scripts/test-all.sh

test-codes: $(WORKBOOK) ## test-codes ## for each finding code, one variant or hunt that gets it
	$(VERIFY) $(ON) $(call jobs,4) --only variants,deals --one-per-code
	@scripts/test-hunt.sh --one-per-code

test-variants: $(WORKBOOK) ## test-variants [N] ## every variant, case version and blank gets its stated verdict
	$(VERIFY) $(ON) $(call jobs,4) --only variants,deals,blanks $(EXERCISES)

test-mutants: $(WORKBOOK) ## test-mutants [N] ## the drills catch cargo-mutants' changes to the solutions
	cargo install --quiet --locked --debug --root target/cargo-mutants --target-dir target/cargo-mutants/build cargo-mutants@27.0.0
	PATH="$(CURDIR)/target/cargo-mutants/bin:$$PATH" $(WORKBOOK) dev mutants $(EXERCISES)

# Most of them only wait, so more run at once.
test-cheats: $(WORKBOOK) ## test-cheats [N] ## every drill fails three programs that cheat
	$(VERIFY) $(ON) $(call jobs,10) --only cheats $(EXERCISES)

test-clients: $(WORKBOOK) ## test-clients ## the answers in Python and Go, with and without their guards
	SEEDS=$(or $(call given,SEEDS),1) scripts/test-clients.sh

test-hunt: $(WORKBOOK) ## test-hunt [NAME] ## hunts find known bugs, and raise no false alarm (QUICK=1)
	@scripts/test-hunt.sh $(call flag,--quick,QUICK) $(WORDS)

test-chainsaw: ## test-chainsaw [NAME] ## a hunt reads Chainsaw tests as the real Chainsaw does
	@scripts/test-chainsaw.sh $(WORDS)

test-unit: ## test-unit ## the tests that need no cluster
	cargo test --lib --bins $(PACKAGES)

test-kind: $(WORKBOOK) ## test-kind ## every starter and solution, on kind
	$(VERIFY) $(call jobs,4) --cluster kind --only starters,solutions

test-kind-vm: $(WORKBOOK) ## test-kind-vm [N] ## the same, in an emulated machine. It resumes after a stop
	@scripts/kind-vm/guest.sh scripts/kind-vm/test.sh $(EXERCISES)

test-ship-it: $(WORKBOOK) ## test-ship-it ## one step of that: the capstone's operator as a Deployment
	@scripts/kind-vm/guest.sh scripts/kind-vm/ship.sh

test-targets: ## test-targets ## type-check for macOS, and for Linux on Arm
	@scripts/test-targets.sh

test-full-plane: $(WORKBOOK) ## test-full-plane [N] ## every drill, on a control plane set up as kind's is
	@test -n "$$ETCD" || scripts/debian-packages.sh target/debian-etcd etcd-server >/dev/null || \
		{ echo "Or set ETCD to an etcd of 3.5.13 or later." >&2; exit 2; }
	$(VERIFY) $(call jobs,4) $(call option,--only,ONLY) $(EXERCISES) \
		--full-plane "$${ETCD:-target/debian-etcd/unpacked/usr/bin/etcd}"

test-pages: book ## test-pages ## the book and the page of a run, in headless Chromium
	cargo test --package cmdrun
	scripts/test-pages.sh

test-fetch: ## test-fetch ## the program that downloads the tools
	cargo test $(FETCHER) --target-dir target/fetch --locked

OWN_ARCHIVE = scripts/dist.sh "$$(uname -s | tr A-Z a-z)-$$(uname -m)"
test-install: book ## test-install [WAY=git|archive] ## install into an empty home, and solve exercise 1
	$(if $(filter git,$(call given,WAY)),,$(OWN_ARCHIVE))
	scripts/test-install.sh $(call given,WAY)

test-archive: book ## test-archive ## the archive's binary hunts on a system with no compiler, as root
	$(OWN_ARCHIVE)
	scripts/test-archive.sh

test-class: ## test-class ## grade a made-up class of 30 in each input shape
	cargo test $(PACKAGES) --test cli -- --ignored --nocapture a_class_of_30

test-term: $(WORKBOOK) ## test-term ## take a made-up class of 60 through a term, into target/term
	cargo test $(PACKAGES) --test cli -- --ignored --nocapture a_class_of_60

test-gradescope: $(WORKBOOK) ## test-gradescope ## run the autograder's two scripts, as root
	scripts/test-gradescope.sh

replay-upstream: $(WORKBOOK) ## replay-upstream ## make the real controllers of Kubernetes 1.18 get stuck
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

soak: $(WORKBOOK) ## soak [N] ## every program on seven seeds, idle and busy. It resumes after a stop
	@$(WORKBOOK) dev soak $(call option,--seeds,SEEDS) $(call option,--busy-seeds,BUSY_SEEDS) \
		$(call option,--jobs,JOBS) $(ON) $(EXERCISES)

bench: fetch ## bench [NAME] ## how long a verdict takes, as ratios, into target/bench.json (STRICT=1)
	@cargo build --quiet --package workbook
	@cargo run --quiet --package bench -- $(call flag,--strict,STRICT) $(WORDS)

record: $(WORKBOOK) ## record [N] ## re-record the runs that the book shows
	@$(WORKBOOK) dev record $(EXERCISES)

dist: book ## dist [PLATFORM=linux-x86_64] ## archives with the binary and the book, in target/dist
	@scripts/dist.sh $(call given,PLATFORM)
