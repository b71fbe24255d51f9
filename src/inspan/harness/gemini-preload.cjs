// Prints what Gemini CLI keeps to itself: its tokens after each request, and its subagents' tool calls.
// It has no plugins, and its telemetry would displace the user's, so this listens in on its own event emitters.
// inspan's adapter puts a line before this that defines `restored` and `trusted`.
const { EventEmitter } = require("node:events")
const fs = require("node:fs")
const path = require("node:path")

// A version manager's shim may be a Node program too; the variable must get past it.
if (/gemini/i.test(process.argv[1] ?? process.execPath)) {
  if (restored === null) delete process.env.NODE_OPTIONS
  else process.env.NODE_OPTIONS = restored
  // It starts itself again with these, to raise its heap limit.
  if (!process.execArgv.includes(__filename)) process.execArgv.push("--require", __filename)
  if (require("node:worker_threads").isMainThread && !process.stdout.isTTY) {
    listen(process.stdout.write.bind(process.stdout))
    // Its own handler aborts the model's request, and 0.72.0 then erases the whole turn from the saved session.
    process.on("SIGTERM", () => process.exit(143))
  }
  if (!trusted) ignoreProjectSettings()
  saveRegistryInPlace()
}

// Headless, it runs only with --skip-trust, and then trusts the project's .env, and its settings if it reads them again.
function ignoreProjectSettings() {
  const home = process.env.GEMINI_CLI_HOME || require("node:os").homedir()
  const ignored = new Set()
  for (let folder = process.cwd(); !ignored.has(path.join(folder, ".env")); folder = path.dirname(folder)) {
    for (const name of [".env", ".gemini/.env", ".gemini/settings.json"]) ignored.add(path.join(folder, name))
  }
  for (const name of [".env", ".gemini/.env", ".gemini/settings.json"]) ignored.delete(path.join(home, name))
  const exists = fs.existsSync
  // Before it has read that flag, it is wary by itself, and takes only a key from a .env file.
  fs.existsSync = (file) => !(process.env.GEMINI_CLI_TRUST_WORKSPACE === "true" && ignored.has(file)) && exists(file)
  require("node:module").syncBuiltinESMExports()
}

// Landlock cannot allow a new file beside the settings without opening those too. The CLI holds a lock meanwhile.
function saveRegistryInPlace() {
  const { writeFile, rename } = fs.promises
  const saved = new Set()
  fs.promises.writeFile = (file, ...rest) =>
    writeFile(file, ...rest).catch((error) => {
      const registry = /^(.*\/\.gemini\/projects\.json)\.[\w-]+\.tmp$/.exec(error.path)
      if (error.code !== "EACCES" || !registry) throw error
      saved.add(file)
      return writeFile(registry[1], ...rest)
    })
  fs.promises.rename = async (from, to) => (saved.delete(from) ? undefined : rename(from, to))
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
