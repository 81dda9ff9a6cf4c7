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
    doubtful: list[str]


@app.post("/chat")
def chat(asked: Asked) -> Answered:
    model = os.environ.get("CHAT_MODEL", "default")
    reply = llm.chat.completions.create(
        model=model, messages=[{"role": "user", "content": asked.message}], max_tokens=60
    )
    answer, detection = reply.choices[0].message.content or "", reply.choices[0].model_dump()["detection"]
    doubtful = [answer[one["start"] : one["end"]] for one in detection.get("sentences", []) if one["flagged"]]
    return Answered(answer=answer, checked=detection["status"] == "scored", doubtful=doubtful)
