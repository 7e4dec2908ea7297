// Sends the text to the server as it is typed, and shows an answer only while it is that of this text and this model.
const { hues, hasToken, limit, model: firstModel } = JSON.parse(element("data").textContent);
const PAUSE = 150; // Milliseconds from the last key to the request.
const NAMES_PAUSE = 600; // The same in the box of types, as each new list costs the server a moment.
const PATIENCE = 250; // Milliseconds that a request may take before the previous result goes. Less would flicker.
const POLL = 2000; // Milliseconds between two checks of the server.
const POLL_TIMEOUT = 5000;
const MAX_ARGUMENT = 30000; // Characters. Linux refuses a program's argument of 128 kB.
const NO_ANSWER = "The server does not answer. Check that it is running.";
let model; // The newest version: its `name`, `version` and `types`.
let outage = null; // Why the last check of the server failed.
let answer = null; // Either the server's `row` or an `error`, or null while the page waits.
let request = new AbortController();

const isRedacted = () => element("redacted").checked;
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const predictUrl = () => `${location.origin}/v1/models/${encodeURIComponent(model.name)}:predict`;

function hue(label) {
  if (!model.types.includes(label)) model.types.push(label); // A rule may have a label that the model lacks.
  return hues[model.types.indexOf(label) % hues.length];
}

function requestBody(text) {
  const types = element("names")?.value; // Only a server that reads types by name has this box.
  if (!isRedacted()) return JSON.stringify({ instances: [text], types });
  return JSON.stringify({ signature_name: "redact", instances: [{ text, style: element("style").value, types: "" }], types });
}

// JSON's escapes replace every character that could end the shell's quotes, or that a terminal would obey or hide.
function curlCommand(body) {
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const data = body.replace(/\\\\/g, "\\u005c").replace(/['\p{C}\p{Zl}\p{Zp}]/gu, (found) => found.split("").map(escape).join(""));
  const curl = `curl '${predictUrl().replaceAll("'", "%27")}'${hasToken ? ' --header "Authorization: Bearer $TFNER_TOKEN"' : ""}`;
  return data.length > MAX_ARGUMENT ? `printf %s '${data}' | ${curl} --data @-` : `${curl} --data '${data}'`;
}

// Returns the server's JSON, or an object with an `error` as the server would write it.
async function fetchJson(url, options) {
  try {
    return await (await fetch(url, options)).json();
  } catch {
    return { error: NO_ANSWER };
  }
}

// Asks for the current text's result. It aborts the earlier request, which the server then takes out of its queue.
async function send(pause = 0) {
  request.abort();
  request = new AbortController();
  const { signal } = request;
  answer = null;
  showControls();
  showCommand();
  await sleep(pause);
  if (signal.aborted) return;
  const timer = setTimeout(showResult, PATIENCE);
  const { predictions, error } = await fetchJson(predictUrl(), { method: "POST", body: requestBody(element("text").value), signal });
  clearTimeout(timer);
  if (signal.aborted) return;
  if (error) answer = { error };
  else if (predictions[0].count < 0) answer = { error: `The text was refused. It may have up to ${limit.toLocaleString("en")} characters.` };
  else answer = { row: predictions[0] };
  showResult();
}

// Notices a new version, and a server that has stopped, hangs or is back.
async function watchServer() {
  for (;;) {
    await sleep(POLL);
    const newest = await fetchJson(`${location.origin}/newest`, { signal: AbortSignal.timeout(POLL_TIMEOUT) });
    const previousOutage = outage;
    outage = newest.error ?? null;
    if (!outage && (newest.name !== model.name || newest.version !== model.version)) useModel(newest);
    else if (!outage && answer?.error === NO_ANSWER) send();
    else if (outage !== previousOutage) showResult();
  }
}

function useModel(newest) {
  model = newest;
  element("types").replaceChildren("The model finds ");
  for (const type of model.types) element("types").append(markEntity(type, "", hue(type)), " ");
  startOver();
}

// Removes the result at once, as names must not stay on show under "Redacted", and asks for the new one.
function startOver() {
  send();
  showResult();
}

// Returns the text with its entities marked, and how many are. Offsets count code points, and not UTF-16 units.
function markedText({ count, start, end, label, score }) {
  const characters = [...element("text").value];
  const parts = document.createDocumentFragment();
  let done = 0;
  let shown = 0;
  for (let index = 0; index < count; index++) {
    if (score[index] < element("score").valueAsNumber) continue;
    const text = characters.slice(start[index], end[index]).join("");
    const caption = `${label[index]}\u00a0${score[index].toFixed(2)}`;
    parts.append(characters.slice(done, start[index]).join(""), markEntity(text, caption, hue(label[index])));
    done = end[index];
    shown++;
  }
  parts.append(characters.slice(done).join(""));
  return [parts, shown];
}

function showControls() {
  document.body.classList.toggle("redacted", isRedacted());
  element("for-entities").hidden = element("curl-note").hidden = isRedacted();
  element("for-redacted").hidden = !isRedacted();
  element("lowest").textContent = element("score").valueAsNumber.toFixed(2);
  element("result").ariaBusy = !answer && !outage;
  element("copy-result").disabled = !answer?.row || Boolean(outage);
  element("result-copied").textContent = element("curl-copied").textContent = "";
}

// Under "Redacted" the command has a placeholder, so that no button copies the original.
function showCommand() {
  element("curl").textContent = curlCommand(requestBody(isRedacted() ? "YOUR TEXT" : element("text").value));
}

function showResult() {
  const error = outage ?? answer?.error;
  const show = (content, status) => {
    element("result").replaceChildren(content);
    element("status").textContent = status;
  };
  showControls();
  element("status").classList.toggle("error", Boolean(error));
  if (error) return show("", error);
  if (!answer) return show("", "Working…");
  if (isRedacted()) return show(answer.row.text, `Spans hidden: ${answer.row.count}`);
  const [content, shown] = markedText(answer.row);
  const unread = answer.row.unread ? `. Words in a script that the model cannot read: ${answer.row.unread}` : "";
  show(content, `Entities shown: ${shown} of ${answer.row.count}${unread}`);
}

async function copy(id) {
  try {
    await navigator.clipboard.writeText(element(id).textContent);
    element(`${id}-copied`).textContent = "Copied.";
  } catch { // Browsers have no clipboard for a page that comes from another machine without TLS.
    element(id).focus();
    getSelection().selectAllChildren(element(id));
    element(`${id}-copied`).textContent = "Selected. Copy it with Ctrl-C or ⌘C.";
  }
}

element("text").addEventListener("input", () => send(PAUSE));
element("names")?.addEventListener("input", () => send(NAMES_PAUSE));
for (const id of ["entities", "redacted", "style"]) element(id).addEventListener("change", startOver);
element("score").addEventListener("input", showResult);
for (const id of ["result", "curl"]) element(`copy-${id}`).addEventListener("click", () => copy(id));
document.addEventListener("keydown", (event) => {
  const isSelectAll = (event.ctrlKey || event.metaKey) && event.key === "a";
  if (!isSelectAll || !isRedacted() || event.target.matches("textarea")) return;
  event.preventDefault();
  getSelection().selectAllChildren(element("result"));
});
useModel(firstModel);
watchServer();
