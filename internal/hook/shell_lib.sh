# shellcheck shell=bash
# The library that hooks source as /shell_lib.sh. It needs bash 4.4 and jq.
# A hook defines __config__ and its handlers, and ends with: hook::run "$@"

set -Eeuo pipefail
shopt -s failglob inherit_errexit
trap 'hook::_report_error "$?" "${BASH_SOURCE[0]:-$0}" "$LINENO"' ERR

# hook::_report_error STATUS FILE LINE says where a hook failed. It skips the library's own lines, which would hide that.
hook::_report_error() {
  [[ $2 == "${BASH_SOURCE[0]}" ]] || echo "$2:$3: exit status $1" >&2
}

# hook::run prints the config and exits, or calls one handler for each binding context.
hook::run() {
  if [[ ${1:-} == --config ]]; then
    __config__
    exit 0
  fi
  # One run of jq gives six fields for each context. Handlers can see these locals, so their names start with __.
  local -a __fields
  local __at __handler
  mapfile -d '' -t __fields < <(context::global::jq -j '.[] | (.binding, .type, .watchEvent, .groupName, .fromVersion, .toVersion) | (. // ""), "\u0000"')
  if ((${#__fields[@]} == 0)); then
    echo "hook::run: BINDING_CONTEXT_PATH holds no binding context" >&2
    exit 1
  fi
  for ((__at = 0; __at < ${#__fields[@]}; __at += 6)); do
    export BINDING_CONTEXT_CURRENT_INDEX=$((__at / 6))
    export BINDING_CONTEXT_CURRENT_BINDING=${__fields[__at]}
    export BINDING_CONTEXT_CURRENT_TYPE=${__fields[__at + 1]}
    export BINDING_CONTEXT_GROUP_NAME=${__fields[__at + 3]}
    __handler=$(hook::_handler "${__fields[@]:__at:6}") || exit 1
    ("$__handler")
  done
}

# hook::_handler BINDING TYPE EVENT GROUP FROM TO prints the most specific handler that is defined.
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
    Validating/) names=("__on_validating::$1") ;;
    Mutating/) names=("__on_mutating::$1") ;;
    Conversion/) names=("__on_conversion::$1::${5/\//.}::${6/\//.}" "__on_conversion::$1") ;;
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

# context::_filter PATH prints PATH as a jq filter. In PATH, dots separate keys, digits index an array,
# and a key that holds dots is quoted. Brackets, and all that follows a space, | or ?, are left to jq.
context::_filter() {
  local rest=${1#.} filter=.
  local double='^"[^"]*"' single="^'([^']*)'" brackets='^\[[^]]*\]' word='^[^].[|? ]+'
  while [[ -n $rest ]]; do
    if [[ $rest =~ $double ]]; then
      filter+="[${BASH_REMATCH[0]}]"
    elif [[ $rest =~ $single ]]; then
      filter+="[\"${BASH_REMATCH[1]}\"]"
    elif [[ $rest =~ $brackets ]]; then
      filter+=${BASH_REMATCH[0]//\'/\"}
    elif ! [[ $rest =~ $word ]]; then
      break
    elif [[ ${BASH_REMATCH[0]} == *[^0-9]* ]]; then
      filter+="[\"${BASH_REMATCH[0]}\"]"
    else
      filter+="[${BASH_REMATCH[0]}]"
    fi
    rest=${rest:${#BASH_REMATCH[0]}}
    rest=${rest#.}
  done
  printf '%s' "$filter${rest//\'/\"}"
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
  context::jq -r "$(context::_filter "${1:-}")"
}

# context::has PATH succeeds if the key exists, even with the value null.
context::has() {
  context::jq -e "try (path($(context::_filter "${1:-}")) as \$path | getpath(\$path[:-1]) | has(\$path[-1])) catch false" >/dev/null
}

context::is_true() { context::jq -e "($(context::_filter "${1:-}")) == true" >/dev/null; }
context::is_false() { context::jq -e "($(context::_filter "${1:-}")) == false" >/dev/null; }
context::is_null() { context::jq -e "($(context::_filter "${1:-}")) == null" >/dev/null; }
