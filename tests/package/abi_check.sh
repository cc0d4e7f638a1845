# shellcheck shell=bash
# The ABI check lets growth pass, and fails every other change.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"
need abidw abidiff python3

# check EDIT [OPTION] builds the sample library after this sed script, and checks it.
check() {
    mkdir -p include
    sed "$1" "$here/abi/sample.h" >include/sample.h
    sed "$1" "$here/abi/sample.c" >sample.c
    sed "$1" >versions <<<'OLD { global: *; }; NEW { added; };'
    "$CC" -g -shared -fPIC -Iinclude "$scratch/sample.c" -Wl,--version-script=versions \
        -o libsample.so || fail "$1 does not compile"
    python3 "$source_tree/ci/check_abi.py" "${@:2}" "$scratch/libsample.so" include baseline >log 2>&1
}

allowed() {
    check "$1" || fail "$1 was refused: $(cat log)"
}

refused() {
    ! check "$1" || fail "$1 was allowed"
    expect "breaks programs" cat log
}

check "" --write
! grep -F "$scratch" baseline || fail "the baseline holds a path of this machine"
! check "" --write || fail "a released baseline was replaced"

grow='s/int last;/& double added;/'
allowed "$grow; s/GREEN = 2/&, BLUE = 3/; s/void other/void added(void) {} &/; s/int hidden/long hidden/"

refused 's/void other/void into_the_old_version(void) {} &/'
refused 's/NEW { added/NEW { other/'
refused 's/long second;/long inserted; &/'
refused 's/int last;/& int in_the_padding;/'
refused 's/int last;//'
refused 's/long only;/& long added;/'
refused "$grow; s/long second/double second/"
refused "$grow; s/long first/long swap/; s/long second/long first/; s/long swap/long second/"
refused 's/long second/long renamed/'
refused 's/GREEN = 2/GREEN = 3/'
refused 's/, GREEN = 2//'
refused 's/int code/long code/'
refused 's/void other(void) {}//'
refused 's/void other(void) {}/void other(int added) {}/'
