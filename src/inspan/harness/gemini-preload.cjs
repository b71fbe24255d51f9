// Prints what Gemini CLI keeps to itself: its tokens after each request, and its subagents' tool calls.
// It has no plugins, and its telemetry would displace the user's, so this listens in on its own event emitters.
// inspan's adapter puts a line before this that defines `restored`.
const { EventEmitter } = require("node:events")

// A version manager's shim may be a Node program too; the variable must get past it.
if (/gemini/i.test(process.argv[1] ?? process.execPath)) {
  if (restored === null) delete process.env.NODE_OPTIONS
  else process.env.NODE_OPTIONS = restored
  // It starts itself again with these, to raise its heap limit.
  if (!process.execArgv.includes(__filename)) process.execArgv.push("--require", __filename)
  if (require("node:worker_threads").isMainThread) listen(process.stdout.write.bind(process.stdout))
}

function listen(write) {
  const print = (event) => write(JSON.stringify(event) + "\n")
  const running = new Set()

  const onMetrics = ({ models }) => {
    const stated = Object.entries(models).map(([model, { tokens }]) => [
      model,
      { total_tokens: tokens.total, input_tokens: tokens.prompt, output_tokens: tokens.candidates, cached: tokens.cached },
    ])
    print({ type: "tokens", models: Object.fromEntries(stated) })
  }

  const onCall = ({ status, request: { callId, name, args } }, scheduler) => {
    const id = `${scheduler}/${callId}`
    if (status === "executing" && !running.has(id)) {
      running.add(id)
      print({ type: "subagent_call", id, tool: name, arguments: args })
    } else if (status !== "executing" && running.delete(id)) {
      print({ type: "subagent_result", id, status })
    }
  }

  const emit = EventEmitter.prototype.emit
  EventEmitter.prototype.emit = function (name, data) {
    try {
      if (name === "update" && data?.metrics?.models) onMetrics(data.metrics)
      if (name === "tool-calls-update" && data.schedulerId !== "root") {
        for (const call of data.toolCalls) onCall(call, data.schedulerId)
      }
    } catch {
      // Another version's events must not break the CLI. Its result still states the totals.
    }
    return emit.apply(this, arguments)
  }
}
