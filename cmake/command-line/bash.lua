-- Completion for bash. It does not need the bash-completion package's functions.

local SCRIPT = [=[
# Completion for gpuharness.

_gpuharness() {
  local current=$2 previous=$3 command='' word words=''
  # bash makes a word of the = in --flag=value.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case $word in
      @ANY_COMMAND@) command=$word && break ;;
    esac
  done

  COMPREPLY=()
  case $command:$previous in
@VALUES@
    *)
      case $command:$current in
@FLAGS@
        :*) compopt -o filenames && mapfile -t COMPREPLY < <(compgen -f -- "$current") && words='@COMMANDS@' ;;
        *) compopt -o default ;;
      esac
      ;;
  esac
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _gpuharness gpuharness
]=]

---@param command_line package.command_line
return function(command_line)
  local names, values, flags = {}, {}, {}

  local function add(command, label)
    local spellings = {}
    for _, flag in ipairs(command.flags) do
      table.insert(spellings, flag[1])
      if flag[2] then
        local action = flag.choices and ("words='%s' "):format(table.concat(flag.choices, " "))
          or command_line.takes_path[flag[2]] and "compopt -o default " or ""
        local short = flag.short and (" | %s:%s"):format(label, flag.short) or ""
        table.insert(values, ("    %s:%s%s) %s;;"):format(label, flag[1], short, action))
      end
    end
    table.insert(flags, ("        %s:-*) words='%s' ;;"):format(label, table.concat(spellings, " ")))
  end

  add(command_line.script, "")
  for _, command in ipairs(command_line.commands) do
    table.insert(names, command.name)
    add(command, command.name)
  end
  io.write((SCRIPT:gsub("@([%u_]+)@", {
    ANY_COMMAND = table.concat(names, " | "), COMMANDS = table.concat(names, " "),
    VALUES = table.concat(values, "\n"), FLAGS = table.concat(flags, "\n"),
  })))
end
