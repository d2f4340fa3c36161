// The box to paste a post into.

import { call, complain } from "./console.js";

const form = document.getElementById("try");

const element = (name, ...children) => {
  const made = document.createElement(name);
  made.append(...children);
  return made;
};

function sumUp({ readable, spans, stress, wellness, model }) {
  if (!readable) return "The model cannot read this language.";
  return [
    `Stressors: ${spans.length}.`,
    stress === null ? "" : `Probability of stress: ${Math.round(100 * stress)}%.`,
    wellness.length ? `Wellness dimensions: ${wellness.join(", ")}.` : "",
    `Model ${model}.`,
  ].join(" ");
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = form.elements.text.value;
  const reading = await call("POST", "/api/tag", { text }).catch(complain);
  if (!reading) return;
  const points = [...text]; // Offsets count code points.
  const parts = reading.spans.flatMap((span, at) => [
    points.slice(reading.spans[at - 1]?.end ?? 0, span.start).join(""),
    element("mark", span.text),
  ]);
  const rows = reading.spans.map(({ text: words, name, category, score }) =>
    element("tr", ...[words, name, category, score.toFixed(2)].map((cell) => element("td", cell))),
  );
  document.getElementById("marked").replaceChildren(...parts, points.slice(reading.spans.at(-1)?.end ?? 0).join(""));
  document.getElementById("spans").replaceChildren(...rows);
  document.getElementById("verdict").textContent = sumUp(reading);
  document.getElementById("found").hidden = !rows.length;
});
