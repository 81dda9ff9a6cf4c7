// Prints an answer with its flagged sentences marked: npm ci && npm run build && npm start -- "An answer."
import createClient from "openapi-fetch";
import type { components, paths } from "./pinose.js";

function marked({ response, sentences }: components["schemas"]["Detection"]): string {
  const points = [...response]; // Offsets count code points. A string's own indices would count most emoji twice.
  for (const { start, end } of sentences?.filter((sentence) => sentence.flagged) ?? []) {
    points[start] = `🚩[${points[start]}`;
    points[end - 1] += "]";
  }
  return points.join("");
}

const pinose = createClient<paths>({
  baseUrl: process.env.PINOSE_URL ?? "http://127.0.0.1:8000",
  headers: { "x-api-key": process.env.PINOSE_API_KEY },
});
const response = process.argv[2] ?? "Hello! 👋🌍 Paris is the capital of France. Rome is the capital of Spain.";
const { data, error } = await pinose.POST("/detect", { body: { response, sentences: true } });
if (error) throw new Error(error.error.message);
console.log(marked(data));
