// Two turns of a chat with the Vercel AI SDK. It prints what the user saw of each, and the tools that were run.
// Run it as `node --input-type=module - URL API streamed|whole`, in a folder where the SDK is installed.
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, jsonSchema, streamText, tool } from "ai";

const [baseURL, api, mode] = process.argv.slice(2);
const model = createOpenAI({ baseURL, apiKey: "unused" })[api]("m");
const seen = { texts: [], finishes: [], paid: 0 };
const tools = { pay: tool({ inputSchema: jsonSchema({ type: "object" }), execute: async () => ++seen.paid }) };
const onError = ({ error }) => {
  console.error(error);
  process.exit(1);
};

const messages = [];
for (const content of ["Tell me about Norway.", "And then?"]) {
  messages.push({ role: "user", content });
  const options = { model, messages, tools, maxRetries: 0 };
  const result = mode === "streamed" ? streamText({ ...options, onError }) : await generateText(options);
  seen.texts.push(await result.text);
  seen.finishes.push(await result.finishReason);
  messages.push(...(await result.response).messages);
}
console.log(JSON.stringify(seen));
