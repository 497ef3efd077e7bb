const [words, target, count, all] = ["words", "target", "count", "all"].map((id) => document.getElementById(id));
const table = document.querySelector("table");
const rows = [...table.tBodies[0].rows];
const texts = rows.map((row) => row.dataset.words.toLowerCase());

// Shows the rows that have every word, and returns them.
function search(most = Number(table.dataset.most)) {
  const wanted = words.value.toLowerCase().split(/\s+/);
  const column = target.selectedIndex;
  const found = rows.filter(
    (row, number) => wanted.every((word) => texts[number].includes(word)) && (!column || row.cells[column].textContent),
  );
  const shown = new Set(found.slice(0, most));
  for (const row of rows) if (row.hidden === shown.has(row)) row.hidden = !row.hidden;
  all.hidden = shown.size === found.length;
  count.textContent = `${found.length} of ${rows.length}${all.hidden ? "" : `; the first ${shown.size} are shown`}.`;
  return found;
}

words.addEventListener("input", () => search());
target.addEventListener("input", () => search());
all.addEventListener("click", () => search(Infinity));
// Enter opens the software of that name, or else the first that was found.
words.form.addEventListener("submit", (event) => {
  event.preventDefault();
  const links = search().map((row) => row.querySelector("a"));
  (links.find((link) => link.textContent.toLowerCase() === words.value.trim().toLowerCase()) ?? links[0])?.click();
});
// After Back, the browser has filled the form in again by now.
addEventListener("pageshow", () => search());
