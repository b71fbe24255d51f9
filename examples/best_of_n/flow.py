"""Several workers answer at once. A sibling check sends back near-copies, and a judge picks the best.

inspan run flow.py task='Name and pitch a tool that finds flaky tests' n=3 --worker claude
"""

from collections.abc import Mapping
from difflib import SequenceMatcher
from itertools import combinations

from inspan import Job, Reject, Result, Run

TOO_ALIKE = 0.8


def all_differ(answers: Mapping[str, Result]) -> None:
    """Of two that are alike, the later in the list goes back, whichever finished first."""
    texts = {name: answer.files["answer.md"].read_text() for name, answer in answers.items()}
    copies = {
        second: f"Take another approach. Yours is too close to this one:\n\n{texts[first]}"
        for first, second in combinations(texts, 2)
        if SequenceMatcher(a=texts[first].split(), b=texts[second].split()).ratio() > TOO_ALIKE
    }
    if copies:
        raise Reject(copies)


async def main(run: Run, task: str, n: int = 3) -> str:
    jobs = [Job(f"answer/{number}", f"{task}\n\nAnswer in answer.md.", outputs=["answer.md"]) for number in range(n)]
    answers = await run.all(jobs, check=all_differ)
    files = {f"{number}.md": answer.files["answer.md"] for number, answer in enumerate(answers)}

    def names_an_answer(choice: Result) -> None:
        if choice.value not in files:
            raise Reject(f"Choose one of {', '.join(files)}.")

    prompt = f"Each input file is an answer to the task below. Give the name of the best file.\n\n{task}"
    choice = await run.do(Job("judge", prompt, inputs=files, returns=str, check=names_an_answer, access="read"))
    return files[choice.value].read_text()
