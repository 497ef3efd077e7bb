const [cpu, gpu, words, count, all] = ["cpu", "gpu", "words", "count", "all"].map((id) => document.getElementById(id));
const treesOfNode = JSON.parse(cpu.form.dataset.trees);
const rows = [...document.querySelectorAll(".software")];
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const node = () => [cpu.value, cpu.value && gpu?.value].filter(Boolean).join("/");

// Shows the versions that the chosen node has, each as the build that it gets, and marks the default.
function showVersions(row) {
  const trees = treesOfNode[node()] ?? treesOfNode[cpu.value];
  let hasDefault = false;
  for (const version of row.querySelectorAll("[data-builds]")) {
    const evidence = JSON.parse(version.dataset.builds);
    const tree = trees?.find((number) => number in evidence);
    version.hidden = Boolean(trees) && tree === undefined;
    version.querySelector(".default").hidden = !trees || version.hidden || hasDefault;
    const about = version.dataset.about;
    if (about && !version.hidden && !hasDefault) row.querySelector("small").textContent = about;
    hasDefault ||= !version.hidden;
    const doubts = new Set(trees ? [evidence[tree]] : Object.values(evidence));
    doubts.delete("tested");
    version.querySelector(".doubt").textContent = [...doubts].join(", ");
    for (const build of version.querySelectorAll("[data-tree]")) {
      build.hidden = Boolean(trees) && Number(build.dataset.tree) !== tree;
    }
  }
  row.isOnNode = hasDefault;
}

// Lower is better: the very name, then the start of a name, a part of a name, and last the description.
function rank(row, wanted) {
  const name = plain(row.dataset.name);
  const tests = [(word) => name === word, (word) => name.startsWith(word), (word) => name.includes(word), () => true];
  return tests.findIndex((test) => wanted.some(test));
}

// Shows the software that has every word, the best match first, and returns it.
function search(most = Number(count.dataset.most)) {
  const wanted = plain(words.value).trim().split(/\s+/);
  const offered = rows.filter((row) => row.isOnNode);
  const found = offered.filter((row) => wanted.every((word) => (row.words ??= plain(row.dataset.words)).includes(word)));
  const ranks = new Map(found.map((row) => [row, rank(row, wanted)]));
  found.sort((first, second) => ranks.get(first) - ranks.get(second));
  const shown = found.slice(0, most);
  for (const row of shown) row.hidden = false;
  document.getElementById("list").replaceChildren(...shown);
  all.hidden = shown.length === found.length;
  count.textContent = `${found.length} of ${offered.length}${all.hidden ? "" : `; the first ${shown.length} are shown`}.`;
  return found;
}

function show() {
  if (gpu) gpu.disabled = !cpu.value;
  rows.forEach(showVersions);
  if (words) search();
  else document.getElementById("absent").hidden = rows[0].isOnNode;
}

// The address remembers the node, so that it holds on the next page and can be passed on.
function chooseNode() {
  history.replaceState(null, "", `#${node()}`);
  show();
}

const [chosenCpu, chosenGpu] = location.hash.slice(1).split("/accel/");
if (Object.hasOwn(treesOfNode, chosenCpu)) {
  cpu.value = chosenCpu;
  if (gpu && chosenGpu) gpu.value = `accel/${chosenGpu}`;
}
for (const list of [cpu, gpu]) list?.addEventListener("input", chooseNode);
addEventListener("click", (event) => {
  const link = event.target.closest("a.inner");
  if (link) link.hash = node();
});
for (const place of document.querySelectorAll("[data-mirror]")) {
  const url = new URL(place.dataset.mirror, location.href);
  const address = url.protocol === "file:" ? decodeURIComponent(url.pathname) : url.origin + url.pathname;
  place.textContent = /^[\w/:.-]+$/.test(address) ? address : `'${address.replaceAll("'", "'\\''")}'`;
}
words?.addEventListener("input", () => search());
all?.addEventListener("click", () => search(Infinity));
// Enter opens the best match.
words?.form.addEventListener("submit", (event) => {
  event.preventDefault();
  search()[0]?.querySelector("a").click();
});
// After Back, the browser has filled the form in again by now.
addEventListener("pageshow", show);
