"""The rlm worker on a scripted model."""

import json

WORKER = "rlm:openai/gpt-4o"


def rlm_env(server):
    # The last switches off DSPy's download of model metadata.
    return {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "scripted", "LITELLM_LOCAL_MODEL_COST_MAP": "true"}


def step(code):
    return f"<plan>\nThe next step.\n</plan>\n<code>\n{code}\n</code>"


def submit(response):
    return step(f"SUBMIT(response={response!r})")


def all_text(request):
    return json.dumps(request.body)
