// Labelling. A post is cut into words and the gaps between them; offsets count code points, as the store's do.

import { call, complain, refresh } from "./console.js";

const UNSPACED = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"].map((name) => `\\p{Script=${name}}`).join("");
const WORD = new RegExp(`[${UNSPACED}]\\p{M}*|(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}_])+|\\S`, "gu");
const [labeller, view, progress, spoken] = ["labeller", "post", "progress", "spoken"].map((id) => document.getElementById(id));

let waiting = [];
const saved = [];
let pieces = []; // Each {start, end, node}, words and gaps alike.
let words = [];
let spans = [];
let cursor = 0;
let anchor = 0;
let busy = false;

function show() {
  const post = waiting[0];
  document.getElementById("content-note").hidden = true;
  document.getElementById("workspace").hidden = !post;
  document.getElementById("finished").hidden = Boolean(post);
  if (!post) return document.getElementById("finished").focus();
  document.getElementById("suggested").hidden = !post.suggested_by;
  document.getElementById("suggester").textContent = post.suggested_by ?? "";
  spans = [...post.spans];
  pieces = [];
  words = [];
  cut(post.text);
  view.replaceChildren(...pieces.map((piece) => piece.node));
  progress.textContent = `${saved.length} labelled here, ${waiting.length} waiting`;
  view.scrollTop = 0;
  view.focus();
  move(Math.max(0, words.findIndex(isMarked)));
}

// Also at the edges of the suggested spans, which may fall within a word.
function cut(text) {
  const points = [...text];
  const edges = [...new Set([0, points.length, ...spans.flatMap(({ start, end }) => [start, end])])].sort((a, b) => a - b);
  const add = (content, isWord) => {
    const start = pieces.at(-1)?.end ?? 0;
    const piece = { start, end: start + [...content].length, node: document.createElement("span") };
    piece.node.textContent = content;
    if (isWord) piece.node.dataset.word = words.push(piece) - 1;
    if (content) pieces.push(piece);
  };
  edges.slice(1).forEach((end, at) => {
    const part = points.slice(edges[at], end).join("");
    let done = 0;
    for (const found of part.matchAll(WORD)) {
      add(part.slice(done, found.index), false);
      add(found[0], true);
      done = found.index + found[0].length;
    }
    add(part.slice(done), false);
  });
}

const overlap = (one, other) => one.start < other.end && other.start < one.end;
const isMarked = (piece) => spans.some((span) => overlap(span, piece));
const chosen = () => ({ start: words[Math.min(anchor, cursor)].start, end: words[Math.max(anchor, cursor)].end });

function move(to, extend = false) {
  cursor = Math.min(Math.max(to, 0), words.length - 1);
  if (!extend) anchor = cursor;
  const range = chosen();
  for (const piece of pieces) {
    piece.node.classList.toggle("marked", isMarked(piece));
    piece.node.classList.toggle("chosen", anchor !== cursor && overlap(piece, range));
    piece.node.classList.toggle("cursor", piece === words[cursor]);
  }
  words[cursor].node.scrollIntoView({ block: "nearest" });
  const text = pieces.filter((piece) => overlap(piece, range)).map((piece) => piece.node.textContent);
  spoken.textContent = text.join("") + (isMarked(words[cursor]) ? ", marked" : "");
}

// The word on the line above or below that is nearest to the cursor.
function nextLine(direction) {
  const place = (at) => words[at].node.getBoundingClientRect();
  const here = place(cursor);
  let at = cursor;
  while (words[at + direction] && Math.abs(place(at).top - here.top) < here.height / 2) at += direction;
  const distance = (other) => Math.abs(place(other).left - here.left);
  while (words[at + direction] && place(at + direction).top === place(at).top && distance(at + direction) < distance(at)) {
    at += direction;
  }
  return at;
}

// On one marked word this removes its span. Otherwise the selection replaces the spans that it touches.
function toggle() {
  const range = chosen();
  const unmarking = anchor === cursor && isMarked(range);
  spans = spans.filter((span) => !overlap(span, range));
  if (!unmarking) spans.push(range);
  move(cursor);
}

function nextMark() {
  const starts = words.flatMap((word, at) => (spans.some((span) => span.start === word.start) ? [at] : []));
  move(starts.find((at) => at > cursor) ?? starts[0] ?? cursor);
}

// One request at a time, so that a key held down cannot save a post unseen. A failure leaves the marks in place.
async function step(request) {
  if (busy) return;
  busy = true;
  try {
    await request();
    show();
    refresh().catch(complain);
  } catch (error) {
    complain(error);
    if (error.status === 409) {
      waiting.shift();
      show();
    }
  }
  busy = false;
}

async function load() {
  const { alert } = labeller.dataset;
  waiting = await call("GET", `/api/labels/waiting?${new URLSearchParams(alert ? { alert } : {})}`);
}

async function save() {
  const post = { ...waiting[0], spans };
  await call("PUT", `/api/labels/${post.id}`, { spans });
  saved.push(post);
  waiting.shift();
}

async function skip() {
  await call("POST", `/api/labels/${waiting[0].id}/skip`);
  waiting.shift();
}

async function undo() {
  await call("DELETE", `/api/labels/${saved.at(-1).id}`);
  waiting.unshift(saved.pop());
}

const MOVES = {
  ArrowLeft: () => cursor - 1,
  ArrowRight: () => cursor + 1,
  ArrowUp: () => nextLine(-1),
  ArrowDown: () => nextLine(1),
  Home: () => 0,
  End: () => words.length - 1,
  Escape: () => cursor,
};
const ON_POST = {
  " ": toggle,
  n: nextMark,
  x: () => {
    spans = [];
    move(cursor);
  },
  Enter: () => step(save),
  s: () => step(skip),
};
const ALWAYS = {
  u: () => saved.length && step(undo),
  a: () => document.getElementById("adapt").click(),
};

labeller.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("button")) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const onPost = event.target === view;
  const action = ALWAYS[key] ?? (onPost ? ON_POST[key] : undefined);
  if (onPost && MOVES[key]) move(MOVES[key](), event.shiftKey);
  else if (!action) return;
  else if (!event.repeat) action();
  event.preventDefault();
});

labeller.addEventListener("click", ({ target }) => {
  const { key } = target.dataset;
  if (target.id === "reveal") step(load);
  if (key) {
    (ON_POST[key] ?? ALWAYS[key])();
    view.focus();
  }
});

let dragging = false;
view.addEventListener("mousedown", ({ target, shiftKey, button }) => {
  dragging = button === 0 && "word" in target.dataset;
  if (dragging) move(+target.dataset.word, shiftKey);
});
view.addEventListener("mouseover", ({ target }) => dragging && "word" in target.dataset && move(+target.dataset.word, true));
document.addEventListener("mouseup", () => {
  if (dragging) toggle();
  dragging = false;
});
