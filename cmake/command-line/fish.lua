-- Completion for fish.

local function quote(text)
  return "'" .. text:gsub("[\\']", "\\%0") .. "'"
end

local function complete(condition, what, help)
  io.write(("complete -c gpuharness -n %s %s -d %s\n"):format(quote(condition), what, quote(help)))
end

---@param command_line package.command_line
return function(command_line)
  local function offer_flags(command, condition)
    for _, flag in ipairs(command.flags) do
      local names = flag[1]:gsub("^%-+", { ["--"] = "-l ", ["-"] = "-s " })
        .. (flag.short and " -s " .. flag.short:sub(2) or "")
      local value = flag.choices and " -x -a " .. quote(table.concat(flag.choices, " "))
        or command_line.takes_path[flag[2]] and " -r" or flag[2] and " -x" or ""
      complete(condition, names .. value, flag[3])
    end
  end

  local without_command = "not __fish_seen_subcommand_from"
  for _, command in ipairs(command_line.commands) do without_command = without_command .. " " .. command.name end
  offer_flags(command_line.script, without_command)
  for _, command in ipairs(command_line.commands) do
    complete(without_command, "-a " .. command.name, command.help)
    offer_flags(command, "__fish_seen_subcommand_from " .. command.name)
  end
end
