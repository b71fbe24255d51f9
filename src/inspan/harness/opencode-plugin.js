// Prints what `opencode run` keeps to itself: its retries, the tools that are running, and all that subagents do.
// inspan's adapter puts a line before this that defines `restored`.
export const Inspan = async () => {
  const print = (event) => process.stdout.write(JSON.stringify({ ...event, timestamp: Date.now() }) + "\n")
  const models = new Map()
  const running = new Set()
  let main // A fork copies old parts as events before the prompt is sent, so nothing counts until this is set.

  const onPart = (part) => {
    const subagent = part.sessionID !== main
    if (part.type === "step-finish" && subagent) print({ type: "subagent_step", part, model: models.get(part.sessionID) })
    if (part.type !== "tool") return
    const { status, input, output, error } = part.state
    const call = { id: part.id, tool: part.tool, subagent }
    if (status === "running" && !running.has(part.id)) {
      running.add(part.id)
      print({ type: "tool_started", ...call, input: subagent ? input : {} })
    } else if (status !== "running" && running.delete(part.id)) {
      print({ type: "tool_ended", ...call, output: subagent ? String(output ?? error).slice(0, 2000) : "" })
    }
  }

  return {
    "chat.message": async ({ sessionID }, { message }) => {
      main ??= sessionID
      models.set(sessionID, message.model?.modelID)
    },
    "shell.env": async (_, { env }) => {
      for (const [name, value] of Object.entries(restored)) env[name] = value ?? undefined
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.status" && properties.status.type === "retry") print(properties.status)
      if (type === "message.part.updated" && main) onPart(properties.part)
    },
  }
}
