# shellcheck shell=bash
# Usage: run.sh BUILD FILE...
# Runs pytest on the wheel that ci/test has installed. With GPUTIME_TEST_CUDA it uses the machine's
# own python3, which has the frameworks, and the wheel in BUILD/wheel.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
build=$1
shift

skip() {
    echo "skipped: $*"
    exit 77
}

wheels=("$build"/wheel/gputime-*.whl)
[[ -f ${wheels[0]} ]] || skip "needs the wheel that ci/test builds"
python=$here/../../build/python-tools/bin/python
if [[ -n ${GPUTIME_TEST_CUDA-} ]]; then
    python=python3
    $python -c 'import ctypes; exit(ctypes.CDLL("libcuda.so.1").cuInit(0))' 2>/dev/null ||
        skip "no CUDA device"
    site=$(mktemp -d)
    trap 'rm -rf "$site"' EXIT
    $python -m zipfile --extract "${wheels[0]}" "$site"
    chmod +x "$site"/gputime/bin/*
    export PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH} PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
fi
cd "$here/../.."
"$python" -B -m pytest -q -raP --tb=short -p no:cacheprovider "${@/#/tests/python/}"
