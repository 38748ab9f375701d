#!/bin/sh
# Tests the rendered book, and the page of a run, in the Chromium that is on the PATH. Playwright
# drives it, and goes into target/playwright.
set -eu
cd "$(dirname "$0")/.."

CHROMIUM=${CHROMIUM:-$(command -v chromium || command -v google-chrome)} || {
    echo "Chromium is needed. On Debian: sudo apt install chromium" >&2
    exit 2
}
export CHROMIUM
if [ ! -x target/playwright/bin/pytest ]; then
    python3 -m venv target/playwright
    target/playwright/bin/pip install --quiet 'playwright~=1.50' 'pytest~=8.0'
fi
PYTHONDONTWRITEBYTECODE=1 target/playwright/bin/pytest -q -p no:cacheprovider tests/pages "$@"
