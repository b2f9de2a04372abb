# shellcheck shell=bash
# Completes npud and npuctl from what their --help says.

_npud_complete() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=("${COMP_WORDS[0]/#\~/$HOME}") help word words
  local subcommands='/^Subcommands:/,/^$/ s/^  \([a-z]\+\) .*/\1/p'
  COMPREPLY=()
  help=$("${command[@]}" --help 2>/dev/null)
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == -- ]] && return
    sed -n "$subcommands" <<<"$help" | grep -qxF -- "$word" || continue
    command+=("$word")
    help=$("${command[@]}" --help 2>/dev/null)
  done

  case $previous:$current in
    --log-level:*) words='debug info warning error' ;;
    --priority:*) words='high normal' ;;
    --resize:*) words='stretch letterbox letterbox-top-left' ;;
    --yuv:*) words='bt601 bt709 bt601-full bt709-full' ;;
    *:-*) words=$(awk '/^  -/ { print $1 }' <<<"$help" | grep -o -- '--[a-z-]\+') ;;
    *) words=$(sed -n "$subcommands" <<<"$help") ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _npud_complete npud npuctl
