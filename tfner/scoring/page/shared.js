"use strict";
// The start of the script of the report and of the server's page.
const element = (id) => document.getElementById(id);

// Returns an entity's text in colour, followed by its caption. Both are set as text, never as HTML.
function markEntity(text, caption, hue) {
  const mark = document.createElement("mark");
  const label = document.createElement("b");
  const isolated = document.createElement("bdi"); // The caption's direction must not reorder the text around it.
  isolated.textContent = caption;
  label.append(isolated);
  mark.append(text, label);
  if (/\p{L}/u.test(text)) mark.dir = "auto";
  mark.style.setProperty("--hue", hue);
  return mark;
}
