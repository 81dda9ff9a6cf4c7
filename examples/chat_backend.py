"""A chat backend that warns its users about answers that are likely to be false.

pinose serve                      # Add --upstream URL to keep the model that you already serve.
pip install openai
uvicorn examples.chat_backend:app --port 8001
curl http://127.0.0.1:8001/chat -H 'content-type: application/json' -d '{"message": "Who wrote Emma?"}'
"""

import os

from fastapi import FastAPI
from openai import OpenAI
from pydantic import BaseModel

# The one change from an ordinary backend: the URL is PiNose's.
llm = OpenAI(
    base_url=os.environ.get("CHAT_URL", "http://127.0.0.1:8000/v1"), api_key=os.environ.get("PINOSE_API_KEY", "none")
)
app = FastAPI()


class Asked(BaseModel):
    message: str


class Answered(BaseModel):
    answer: str
    checked: bool
    verdict: str | None
    doubtful: list[str]


@app.post("/chat")
def chat(asked: Asked) -> Answered:
    model = os.environ.get("CHAT_MODEL", "default")
    messages = [{"role": "user", "content": asked.message}]
    (choice,) = llm.chat.completions.create(model=model, messages=messages, max_tokens=60).choices
    detection = choice.model_dump()["detection"]

    # An unscored answer has no sentences here, and a sentence that was withheld has no text.
    flagged = [sentence for sentence in detection.get("sentences", []) if sentence["flagged"]]
    return Answered(
        answer=choice.message.content or "",
        checked=detection["status"] == "scored",
        verdict=detection["verdict"],
        doubtful=[sentence["text"] for sentence in flagged if sentence["text"]],
    )
