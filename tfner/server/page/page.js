// Sends the text to the server as it is typed, one request at a time, and shows the answer to the latest.
const { model, types, hues, hasToken, limit } = JSON.parse(element("data").textContent);
const url = `${location.origin}/v1/models/${encodeURIComponent(model)}:predict`;
const PAUSE = 150; // Milliseconds after the last key.
const MAX_ARGUMENT = 30000; // Characters. Linux refuses a program's argument of 128 kB.
let answer = null; // The last request's body, and either the server's row or an error.
let isWaiting = false;
let timer;

function hue(label) {
  if (!types.includes(label)) types.push(label); // A rule may have a label that the model lacks.
  return hues[types.indexOf(label) % hues.length];
}

function requestBody() {
  const text = element("text").value;
  if (!element("redacted").checked) return JSON.stringify({ instances: [text] });
  return JSON.stringify({ signature_name: "redact", instances: [{ text, style: element("style").value, types: "" }] });
}

// JSON's escapes replace every character that could end the shell's quotes, or that a terminal would obey or hide.
function curlCommand(body) {
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const data = body.replace(/\\\\/g, "\\u005c").replace(/['\p{C}\p{Zl}\p{Zp}]/gu, (found) => found.split("").map(escape).join(""));
  const curl = `curl '${url.replaceAll("'", "%27")}'${hasToken ? ' --header "Authorization: Bearer $TFNER_TOKEN"' : ""}`;
  return data.length > MAX_ARGUMENT ? `printf %s '${data}' | ${curl} --data @-` : `${curl} --data '${data}'`;
}

async function ask(body) {
  try {
    const response = await fetch(url, { method: "POST", body });
    const { predictions, error } = await response.json();
    if (error) return { body, error };
    if (predictions[0].count < 0) return { body, error: `The text was refused. It may have up to ${limit.toLocaleString("en")} characters.` };
    return { body, row: predictions[0] };
  } catch {
    return { body, error: "The server did not answer. Check that it is running." };
  }
}

async function send() {
  if (isWaiting) return;
  isWaiting = true;
  do answer = await ask(requestBody());
  while (answer.body !== requestBody());
  isWaiting = false;
  show();
}

// Returns the text with its entities marked, and how many are. Offsets count code points, and not UTF-16 units.
function markedText({ count, start, end, label, score }) {
  const characters = [...element("text").value];
  const parts = document.createDocumentFragment();
  let [done, shown] = [0, 0];
  for (let index = 0; index < count; index++) {
    if (score[index] < element("score").valueAsNumber) continue;
    const text = characters.slice(start[index], end[index]).join("");
    const caption = `${label[index]}\u00a0${score[index].toFixed(2)}`;
    parts.append(characters.slice(done, start[index]).join(""), markEntity(text, caption, hue(label[index])));
    [done, shown] = [end[index], shown + 1];
  }
  parts.append(characters.slice(done).join(""));
  return [parts, shown];
}

function show() {
  const isRedacted = element("redacted").checked;
  const body = requestBody();
  element("for-entities").hidden = element("curl-note").hidden = isRedacted;
  element("for-redacted").hidden = !isRedacted;
  element("lowest").textContent = element("score").valueAsNumber.toFixed(2);
  element("curl").textContent = curlCommand(body);
  element("copied").textContent = "";
  element("result").ariaBusy = answer?.body !== body;
  if (answer?.body !== body) return;
  const { row, error } = answer;
  const [content, shown] = error ? [""] : isRedacted ? [row.text] : markedText(row);
  element("result").replaceChildren(content);
  element("status").classList.toggle("error", Boolean(error));
  element("status").textContent = error ?? (isRedacted ? `Spans hidden: ${row.count}` : `Entities shown: ${shown} of ${row.count}`);
}

element("text").addEventListener("input", () => {
  show();
  clearTimeout(timer);
  timer = setTimeout(send, PAUSE);
});
for (const id of ["entities", "redacted", "style"]) {
  element(id).addEventListener("change", () => {
    element("result").replaceChildren(); // The names must not stay on show under "Redacted".
    element("status").textContent = "";
    show();
    send();
  });
}
element("score").addEventListener("input", show);
element("copy").addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(element("curl").textContent);
    element("copied").textContent = "Copied.";
  } catch { // Browsers have no clipboard for a page that comes from another machine without TLS.
    getSelection().selectAllChildren(element("curl"));
    element("copied").textContent = "Selected. Copy it with Ctrl-C or ⌘C.";
  }
});
for (const type of types) element("types").append(markEntity(type, "", hue(type)), " ");
show();
send();
