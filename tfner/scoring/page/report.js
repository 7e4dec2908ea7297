// Shows one page of the texts that pass the filters. Users' text is only ever set as text, never as HTML.
const PAGE_SIZE = 50;
const { types, texts } = JSON.parse(element("data").textContent);
const plainTexts = texts.map(([, gold]) => gold.map((part) => (Array.isArray(part) ? part[0] : part)).join("").toLowerCase());
let chosen = [];
let first = 0;

// Returns the filters as a test of an entity, which is [text, type, kind, its partner's type, score].
function filter() {
  const type = element("type").value;
  const kind = element("kind").value;
  return ([, entityType, entityKind, partnerType]) =>
    (type === "" || entityType === Number(type) || partnerType === Number(type)) &&
    (kind === "" || entityKind === kind || (kind === "errors" && entityKind !== "right"));
}

function choose() {
  const passes = filter();
  const isUnfiltered = element("type").value === "" && element("kind").value === "";
  const words = element("search").value.toLowerCase();
  const has = (side) => side.some((part) => Array.isArray(part) && passes(part));
  chosen = texts.filter(([, gold, guess], index) => plainTexts[index].includes(words) && (isUnfiltered || has(gold) || has(guess)));
  show(0);
}

function marked(entity, passes) {
  const [text, type, kind, , score] = entity;
  const mark = markEntity(text, ...types[type]);
  mark.title = kind.replace("_", " ") + (score === null ? "" : `, score ${score}`);
  mark.classList.toggle("error", kind !== "right");
  mark.classList.toggle("other", !passes(entity));
  return mark;
}

function show(start) {
  first = start;
  const passes = filter();
  const body = element("texts").tBodies[0];
  const page = chosen.slice(first, first + PAGE_SIZE);
  body.replaceChildren();
  for (const [place, ...sides] of page) {
    const row = body.insertRow();
    row.insertCell().textContent = place;
    for (const side of sides) {
      const cell = row.insertCell();
      cell.dir = "auto";
      for (const part of side) cell.append(Array.isArray(part) ? marked(part, passes) : part);
    }
  }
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
choose();
