#!/usr/bin/env bash
# Does what src/lesson-watcher-and-reflector.md asks of the reader.

# shellcheck source=examples/demo-lib.sh
source "$(dirname "$0")/../demo-lib.sh"

piece fruit
run './lab kubectl create configmap apple --from-literal=colour=green'
run './lab kubectl create configmap banana'
run './lab kubectl label configmap apple banana lesson=fruit'
end_piece fruit

piece list
start './lab cargo run -p example-watcher-and-reflector'
prints '^InitDone +store: \[apple banana\]  apple: green'
in_order "$log" '^Init +store: \[\]' '^InitApply\(apple\) +store: \[\]' \
    '^InitApply\(banana\) +store: \[\]'
end_piece list

piece changes
run "./lab kubectl patch configmap apple -p '{\"data\":{\"colour\":\"red\"}}'"
prints '^Apply\(apple\) .* apple: red'
run './lab kubectl delete configmap banana'
prints '^Delete\(banana\) +store: \[apple\]'
end_piece changes
stop

piece refused
start './lab cargo run -p example-watcher-and-reflector -- visitor'
prints '^error: .*forbidden'
end_piece refused

piece allowed
run './lab kubectl create role fruit --verb=list,watch --resource=configmaps'
run './lab kubectl create rolebinding fruit --role=fruit --user=visitor'
prints '^InitDone +store: \[apple\]'
end_piece allowed
stop

piece tidy
run './lab kubectl delete configmap/apple role/fruit rolebinding/fruit'
end_piece tidy
