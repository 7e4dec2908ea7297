// Shows one page of the texts that pass the filters. Users' text is only ever set as text, never as HTML.
const PAGE_SIZE = 50;
const MAX_WHOLE = 500; // Characters. A longer text is shown in excerpts.
const CONTEXT = 100; // Characters on each side of what an excerpt is about.
const data = JSON.parse(element("data").textContent);
const texts = data.texts.map(([place, gold, predicted]) => ({
  place,
  plain: gold.map((part) => (Array.isArray(part) ? part[0] : part)).join(""),
  sides: { gold: entitiesOf(gold), predicted: entitiesOf(predicted) },
}));
let chosen = [];
let first = 0;

// Returns the entities among a text's parts, with their offsets in UTF-16 units.
function entitiesOf(parts) {
  const entities = [];
  let start = 0;
  for (const part of parts) {
    const [text, type, kind, partnerType, score] = Array.isArray(part) ? part : [part];
    if (kind) entities.push({ start, end: start + text.length, type, kind, partnerType, score });
    start += text.length;
  }
  return entities;
}

// Returns the filters: a test of an entity, whether that can fail, and a pattern of the words to search for, if any.
function readFilters() {
  const type = element("type").value;
  const kind = element("kind").value;
  const words = element("search").value;
  return {
    passes: (entity) =>
      (type === "" || entity.type === Number(type) || entity.partnerType === Number(type)) &&
      (kind === "" || entity.kind === kind || (kind === "errors" && entity.kind !== "right")),
    isSelective: type !== "" || kind !== "",
    words: words && new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu"),
  };
}

function choose() {
  const { passes, isSelective, words } = readFilters();
  const hasWords = ({ plain }) => !words || plain.search(words) >= 0;
  const hasEntity = ({ sides }) => !isSelective || sides.gold.some(passes) || sides.predicted.some(passes);
  chosen = texts.filter((text) => hasWords(text) && hasEntity(text));
  show(0);
}

// Returns the ranges of a text to show. In a long text they surround the entities and words that the filters name.
function excerpts({ plain, sides }, { passes, isSelective, words }) {
  const entities = isSelective ? [...sides.gold, ...sides.predicted].filter(passes) : [];
  const hits = words ? Array.from(plain.matchAll(words), (hit) => ({ start: hit.index, end: hit.index + hit[0].length })) : [];
  const targets = [...entities, ...hits].sort((a, b) => a.start - b.start);
  if (plain.length <= MAX_WHOLE || !targets.length) return [{ start: 0, end: plain.length }];
  const ranges = [];
  for (const target of targets) {
    const start = boundaryNear(plain, target.start - CONTEXT);
    const end = boundaryNear(plain, target.end + CONTEXT);
    const last = ranges.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else ranges.push({ start, end });
  }
  return ranges;
}

// Returns the place of a space soon after this offset, or else a place that does not split a surrogate pair.
function boundaryNear(plain, offset) {
  if (offset <= 0) return 0;
  if (offset >= plain.length) return plain.length;
  const space = plain.slice(offset, offset + CONTEXT / 4).search(/\s/);
  if (space >= 0) return offset + space;
  return plain.codePointAt(offset - 1) > 0xffff ? offset + 1 : offset;
}

function marked(plain, entity, passes) {
  const mark = markEntity(plain.slice(entity.start, entity.end), ...data.types[entity.type]);
  mark.title = entity.kind.replace("_", " ") + (entity.score === null ? "" : `, score ${entity.score}`);
  mark.classList.toggle("error", entity.kind !== "right");
  mark.classList.toggle("other", !passes(entity));
  return mark;
}

// Adds one side's cell to the row of each range. An entity at the edge of a range is shown whole.
function addCells(body, text, side, ranges, passes) {
  const entities = text.sides[side];
  let next = 0;
  for (const [index, { start, end }] of ranges.entries()) {
    const cell = body.rows[index].insertCell();
    cell.dir = "auto";
    cell.dataset.side = side;
    if (start > 0) cell.append("…");
    let done = start;
    for (; next < entities.length && entities[next].start < end; next++) {
      const entity = entities[next];
      if (entity.end <= start) continue;
      cell.append(text.plain.slice(done, entity.start), marked(text.plain, entity, passes));
      done = entity.end;
    }
    cell.append(text.plain.slice(done, end));
    if (Math.max(done, end) < text.plain.length) cell.append(" …");
  }
}

// Returns a text's part of the table, with a row for each range.
function textRows(text, ranges, passes) {
  const body = document.createElement("tbody");
  const [place] = ranges.map(() => body.insertRow().insertCell());
  place.textContent = text.place;
  for (const side in text.sides) addCells(body, text, side, ranges, passes);
  const whole = { start: 0, end: text.plain.length };
  if (ranges[0].start > whole.start || ranges[0].end < whole.end) {
    const button = place.appendChild(document.createElement("button"));
    button.textContent = "Show the whole text";
    button.addEventListener("click", () => body.replaceWith(textRows(text, [whole], passes)));
  }
  return body;
}

function show(start) {
  first = start;
  const filters = readFilters();
  const page = chosen.slice(first, first + PAGE_SIZE);
  const bodies = page.map((text) => textRows(text, excerpts(text, filters), filters.passes));
  element("texts").replaceChildren(element("texts").tHead, ...bodies);
  element("count").textContent = page.length ? `${first + 1} to ${first + page.length} of ${chosen.length}` : "No text fits.";
  element("previous").disabled = first === 0;
  element("next").disabled = first + PAGE_SIZE >= chosen.length;
}

function scrollToTexts() {
  scrollTo(0, element("texts").offsetTop - element("filters").offsetHeight);
}

for (const id of ["type", "kind", "search"]) element(id).addEventListener("input", choose);
for (const [id, step] of [["previous", -PAGE_SIZE], ["next", PAGE_SIZE]]) {
  element(id).addEventListener("click", () => {
    show(first + step);
    scrollToTexts();
  });
}
for (const button of document.querySelectorAll("[data-type], [data-kind]")) {
  button.addEventListener("click", () => {
    element("type").value = button.dataset.type ?? "";
    element("kind").value = button.dataset.kind ?? "errors";
    choose();
    scrollToTexts();
  });
}
// After Back or a reload, a browser restores the filters between this script and this event, and sends no `input`.
addEventListener("pageshow", (event) => {
  if (!event.persisted) choose();
});
