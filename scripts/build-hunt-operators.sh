#!/usr/bin/env bash
# Builds the operators of tests/hunt that are hunted from their samples, in target/hunt-operators.
# It needs Go 1.26, a JDK and Maven.
set -euo pipefail
cd "$(dirname "$0")/.."
sources=$PWD/tests/hunt
work=$PWD/target/hunt-operators
export GOBIN=$work/tools CGO_ENABLED=0

# kubebuilder scaffolds the project, and our files replace those that its user would edit.
if [ ! -e "$work/notices/scaffolded" ]; then
    go install sigs.k8s.io/kubebuilder/v4@v4.16.0
    go install sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
    rm -rf "$work/notices" && mkdir "$work/notices"
    (
        cd "$work/notices"
        create() { "$GOBIN/kubebuilder" create "$@" --group hunt --kind Notice --make=false; }
        "$GOBIN/kubebuilder" init --domain lab.example --repo lab.example/notices
        create api --version v1 --resource --controller
        create api --version v2 --resource --controller=false
        create webhook --version v1 --defaulting --programmatic-validation --conversion --spoke v2
        touch scaffolded
    ) >"$work/kubebuilder.log" 2>&1 || { cat "$work/kubebuilder.log" >&2 && exit 1; }
fi
(
    cd "$work/notices"
    gofmt -d "$sources/kubebuilder" | diff /dev/null -
    cp -R "$sources/kubebuilder/." .
    find . -name '*_test.go' -delete
    "$GOBIN/controller-gen" object rbac:roleName=manager-role crd webhook paths=./... \
        output:crd:artifacts:config=config/crd/bases
    go vet ./api/... ./internal/...
    go build -o bin/manager ./cmd
)

mkdir -p "$work/tickets"
cp -R "$sources/java/." "$work/tickets"
mvn --quiet --batch-mode --file "$work/tickets/pom.xml" compile dependency:copy-dependencies
