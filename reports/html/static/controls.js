// Filtering, sorting and copying. Every page reads whole without them.
(() => {
  document.documentElement.classList.add("scripted");

  for (const input of document.querySelectorAll("input[data-filter]")) {
    const section = input.closest("section");
    const items = [...section.querySelectorAll("[data-words]")];
    input.addEventListener("input", () => {
      const words = input.value.toLowerCase().split(/\s+/);
      for (const item of items) {
        item.hidden = !words.every((word) => item.dataset.words.toLowerCase().includes(word));
      }
      const shown = items.filter((item) => !item.hidden).length;
      section.querySelector("output").textContent = input.value ? `${shown} of ${items.length}` : "";
      if (input.value) section.querySelectorAll("details.group").forEach((group) => (group.open = true));
    });
  }

  for (const button of document.querySelectorAll("th button")) {
    const head = button.closest("th");
    const body = head.closest("table").tBodies[0];
    const numeric = head.classList.contains("num");
    const key = (row) => row.cells[head.cellIndex].dataset.value;
    const order = numeric ? (a, b) => key(a) - key(b) : (a, b) => key(a).localeCompare(key(b));
    button.addEventListener("click", () => {
      const down = head.ariaSort ? head.ariaSort === "ascending" : numeric;
      for (const other of head.parentElement.cells) other.ariaSort = null;
      head.ariaSort = down ? "descending" : "ascending";
      body.append(...[...body.rows].sort((a, b) => (down ? order(b, a) : order(a, b))));
    });
  }

  for (const button of document.querySelectorAll("button.copy")) {
    button.addEventListener("click", async () => {
      const text = button.closest(".block").querySelector("pre");
      getSelection().selectAllChildren(text);
      try {
        await navigator.clipboard.writeText(text.textContent);
        button.textContent = "Copied";
      } catch {
        button.textContent = "Selected"; // the clipboard is closed to this page
      }
    });
  }

  function openLinked() {
    const linked = document.getElementById(location.hash.slice(1));
    for (let fold = linked?.closest("details"); fold; fold = fold.parentElement.closest("details")) {
      fold.open = true;
    }
    linked?.scrollIntoView();
  }
  addEventListener("hashchange", openLinked);
  openLinked();
})();
