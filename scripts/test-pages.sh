#!/bin/sh
# Tests the rendered book, and the page of a run, in the Chromium that is on the PATH. Playwright
# drives it, and goes into target/playwright. First it type-checks and lints the pages' scripts.
set -eu
cd "$(dirname "$0")/.."

CHROMIUM=${CHROMIUM:-$(command -v chromium || command -v google-chrome)} || {
    echo "Chromium is needed. On Debian: sudo apt install chromium" >&2
    exit 2
}
export CHROMIUM
if ! target/playwright/bin/python -c 'import playwright, xdist' 2>/dev/null; then
    python3 -m venv target/playwright
    target/playwright/bin/pip install --quiet 'playwright~=1.50' 'pytest~=8.0' 'pytest-xdist~=3.6'
fi
if [ ! -x target/npm/node_modules/.bin/tsc ]; then
    npm install --silent --prefix target/npm axe-core@4.10 typescript@5.9 oxlint@1
fi
target/npm/node_modules/.bin/tsc --allowJs --checkJs --strict --noEmit --target es2023 crates/trace/assets/*.js theme/*.js
target/npm/node_modules/.bin/oxlint --deny-warnings crates/trace/assets/*.js theme/*.js
PYTHONDONTWRITEBYTECODE=1 target/playwright/bin/pytest -q -n 2 -p no:cacheprovider tests/pages "$@"
