-- Completion for zsh.

local function quote(text)
  return "'" .. text:gsub("'", [['\'']]) .. "'"
end

---@param command_line package.command_line
return function(command_line)
  local function value_of(flag)
    local action = flag.choices and ("(%s)"):format(table.concat(flag.choices, " "))
      or command_line.takes_path[flag[2]] and "_files" or " "
    return flag[2] and (":%s:%s"):format(flag[2], action) or ""
  end

  local function arguments(command, label, operands)
    io.write(("  %s)\n    _arguments \\\n"):format(label))
    for _, flag in ipairs(command.flags) do
      for _, name in ipairs { flag[1], flag.short } do
        local joint = flag[2] and name:find "^%-%-" and "=" or ""
        local help = flag[3]:gsub("[%[%]:]", "\\%0")
        io.write("      ", quote(("*%s%s[%s]%s"):format(name, joint, help, value_of(flag))), " \\\n")
      end
    end
    io.write("      ", operands, " ;;\n")
  end

  local names = {}
  for position, command in ipairs(command_line.commands) do names[position] = command.name end
  io.write("#compdef gpuharness\n\ncase ${words[(r)(", table.concat(names, "|"), ")]} in\n")
  for _, command in ipairs(command_line.commands) do arguments(command, command.name, "'*:file:_files'") end
  local first = ('1: : _alternative "commands:command:(%s)" files:file:_files'):format(table.concat(names, " "))
  arguments(command_line.script, "*", quote(first) .. " '*:file:_files'")
  io.write "esac\n"
end
