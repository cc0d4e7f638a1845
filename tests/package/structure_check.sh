# shellcheck shell=bash
# Each of ci/structure's checks can fail, and says where.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"
need nm python3

# put FILE CODE writes a file of a small project, and compiles it if it is a source.
put() {
    local file=$scratch/project/src/$1 object=src/${1//\//_}.o
    mkdir -p "${file%/*}" project/build/src
    printf '%b\n' "$2" >"$file"
    [[ $file == *.c ]] || return 0
    local command=("$CC" -O2 -I../src -I../include -isystem toolkit -isystem "$scratch/vendor"
        -o "$object" -c "$file")
    (cd project/build && "${command[@]}")
    printf '{"directory": "%s", "file": "%s", "command": "%s"}\n' "$scratch/project/build" "$file" \
        "${command[*]}" >>project/entries
    echo "[$(paste -s -d , project/entries)]" >project/build/compile_commands.json
}

layers() {
    PYTHONPATH=$source_tree python3 -B -m ci.check_layers project/src project/build
}

ptx() {
    PYTHONPATH=$source_tree python3 -B -m ci.check_ptx project/build
}

# refused CHECK TEXT... passes if the check fails and prints each text. It undoes the changes.
refused() {
    ! "$1" >log 2>&1 || fail "this was allowed: ${*:2}"
    for text in "${@:2}"; do
        expect "$text" cat log
    done
    rm -r project
    cp -r sound project
}

mkdir -p vendor/CL project/build/toolkit project/include/gputime
touch vendor/CL/cl.h project/build/toolkit/cuda.h project/include/gputime/cuda.h
put core/core.h 'extern void *gti_apis[];'
put core/core.c '#include "core/core.h"\nvoid *core(void) { return gti_apis[0]; }'
put backends/list.c 'extern int cuda, opencl; void *gti_apis[] = {&cuda, &opencl};'
put backends/cuda/api.h '#include <cuda.h>'
put backends/cuda/api.c '#include "backends/cuda/api.h"\n#include "core/core.h"\nint cuda;'
put backends/opencl/api.c '#include <CL/cl.h>\nint opencl;'
put report/report.h '#include <gputime/cuda.h>\nvoid *core(void);'
put report/report.c '#include "report.h"\nvoid *report(void) { return core(); }'
cp -r project sound
expect "Every source was compiled" layers

put core/up.c '#include "../report/report.h"'
put core/unused.h '#include "report/report.h"'
put core/link.c 'void *report(void); void *(*linked)(void) = report;'
put core/past_table.c 'extern int cuda; int *past = &cuda;'
put stats/table.c 'extern void *gti_apis[]; void **table = gti_apis;'
put backends/opencl/across.c '#include "backends/cuda/api.h"\nextern int cuda; int *across = &cuda;'
put report/indirect.c '#include "backends/cuda/api.h"'
put report/direct.h '#include <CL/cl.h>'
refused layers "src/core/up.c includes src/report/report.h" \
    "src/core/unused.h includes src/report/report.h" \
    "src/core/link.c links report of src/report/report.c" \
    "src/core/past_table.c links cuda" "src/stats/table.c links gti_apis" \
    "src/backends/opencl/across.c includes src/backends/cuda/api.h" \
    "src/backends/opencl/across.c links cuda" \
    "src/report/indirect.c reaches a vendor's header" "src/report/direct.h reaches a vendor's header"

put extras/new.c 'int new;'
refused layers "src/extras/new.c is in no layer"

touch project/src/backends/cuda/cupti.c
refused layers "src/backends/cuda/cupti.c was not compiled"

need ptxas
head='".version 7.0\\n.target sm_50\\n.address_size 64\\n"'
refused ptx "No PTX was found"
put backends/cuda/good.c "const char good[] = $head \".entry good() { ret; }\";"
expect backends/cuda/good.c ptx
put backends/cuda/bad.c "const char *bad = $head \".entry bad() { mov.u64 undeclared, 1; }\";"
put backends/cuda/part.c 'const char *part = ".entry part() { ret; }";'
refused ptx "bad.c does not assemble" "part.c does not assemble"
