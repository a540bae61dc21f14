# shellcheck shell=bash
# Completion for bash. tracer itself says what may come next.

_tracer() {
  local typed=${COMP_WORDS[COMP_CWORD]} word words=() answer
  # bash splits --name=value into three words.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do [[ $word == = ]] || words+=("$word"); done
  [[ $typed != = ]] || typed=
  answer=$("$1" __complete "${words[@]}" "$typed" 2>/dev/null)
  COMPREPLY=()
  if [[ $answer == :commands && $typed != */* ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$typed")
  elif [[ -n $answer && $answer != :* ]]; then
    mapfile -t COMPREPLY < <(cut -f1 <<<"$answer")
  fi
}

complete -o default -F _tracer tracer
