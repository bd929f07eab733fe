# shellcheck shell=bash
# The library that hooks source as /shell_lib.sh. It needs bash 4.4 and jq.
# A hook defines __config__ and its handlers, and ends with: hook::run "$@"

set -Eeuo pipefail
shopt -s failglob inherit_errexit
trap 'hook::_blame "$?" "${BASH_SOURCE[0]:-$0}" "$LINENO"' ERR

# hook::_blame STATUS FILE LINE says where a hook failed. The library's own lines would only hide that.
hook::_blame() {
  [[ $2 == "${BASH_SOURCE[0]}" ]] || echo "$2:$3: exit status $1" >&2
}

# hook::run prints the config, or calls one handler for each binding context.
hook::run() {
  if [[ ${1:-} == --config ]]; then
    __config__
    return
  fi
  # One pass of jq gives four fields a context. Handlers run in subshells and see these locals, hence the odd names.
  local -a __fields
  local __at __handler
  mapfile -d '' -t __fields < <(context::global::jq -j '.[] | (.binding, .type, .watchEvent, .groupName) | (. // ""), "\u0000"')
  if ((${#__fields[@]} == 0)); then
    echo "hook::run: BINDING_CONTEXT_PATH holds no binding context" >&2
    exit 1
  fi
  for ((__at = 0; __at < ${#__fields[@]}; __at += 4)); do
    export BINDING_CONTEXT_CURRENT_INDEX=$((__at / 4))
    export BINDING_CONTEXT_CURRENT_BINDING=${__fields[__at]}
    export BINDING_CONTEXT_CURRENT_TYPE=${__fields[__at + 1]}
    export BINDING_CONTEXT_GROUP_NAME=${__fields[__at + 3]}
    __handler=$(hook::_handler "${__fields[@]:__at:4}") || exit 1
    ("$__handler")
  done
}

# hook::_handler BINDING TYPE EVENT GROUP prints the most specific handler that is defined.
hook::_handler() {
  local on="__on_kubernetes::$1" name
  local -a names=()
  case "$2/$3" in
    /) names=(__on_startup) ;;
    Schedule/) names=("__on_schedule::$1") ;;
    Group/) names=("__on_group::$4") ;;
    Synchronization/) names=("$on::synchronization" "$on") ;;
    Event/Added) names=("$on::added" "$on::added_or_modified" "$on") ;;
    Event/Modified) names=("$on::modified" "$on::added_or_modified" "$on") ;;
    Event/Deleted) names=("$on::deleted" "$on") ;;
  esac
  names+=(__main__)
  for name in "${names[@]}"; do
    if declare -F -- "$name" >/dev/null; then
      printf '%s' "$name"
      return
    fi
  done
  echo "hook::run: no handler for binding $1; define one of: ${names[*]}" >&2
  exit 1
}

# context::global::jq ARGS runs jq on the array of all contexts.
context::global::jq() {
  jq "$@" <"$BINDING_CONTEXT_PATH"
}

# context::jq ARGS runs jq on the current context.
context::jq() {
  context::global::jq -c ".[${BINDING_CONTEXT_CURRENT_INDEX:-0}]" | jq "$@"
}

# context::_at PATH PROGRAM [OPTIONS] runs PROGRAM on the current context, with $path as an array.
# In PATH, dots separate keys, digits index an array, and a key that holds dots is quoted.
context::_at() {
  context::jq "${@:3}" --arg text "$1" --arg quote "'" '
    [$text | scan("\"[^\"]*\"|\($quote)[^\($quote)]*\($quote)|[^.\\[\\]]+")
      | if test("^[0-9]+$") then tonumber elif test("^[\"\($quote)]") then .[1:-1] else . end
    ] as $path | '"$2"
}

# context::get [--required] PATH prints a value: a string bare, anything else as JSON.
context::get() {
  if [[ ${1:-} == --required ]]; then
    shift
    if ! context::has "${1:-}"; then
      echo "context::get: the binding context has no ${1:-}" >&2
      return 1
    fi
  fi
  context::_at "${1:-}" 'getpath($path)' -r
}

# context::has PATH succeeds if the key exists, even with the value null.
context::has() {
  context::_at "${1:-}" 'try (getpath($path[:-1]) | has($path[-1])) catch false' -e >/dev/null
}

context::is_true() { context::_at "${1:-}" 'getpath($path) == true' -e >/dev/null; }
context::is_false() { context::_at "${1:-}" 'getpath($path) == false' -e >/dev/null; }
context::is_null() { context::_at "${1:-}" 'getpath($path) == null' -e >/dev/null; }
