// Filtering, sorting, copying, and tables for narrow screens. Every page reads whole without them.
(() => {
  document.documentElement.classList.add("scripted");
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const filters = all("input[data-filter]");
  const heads = all("th:has(button)");
  const FEW = 3; // matches, which are then opened

  function unfold(element) {
    for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) {
      fold.open = true;
    }
  }

  function filter(input) {
    const section = input.closest("section");
    const words = input.value.toLowerCase().split(/\s+/);
    const items = all("[data-words]", section);
    for (const item of items) {
      item.hidden = !words.every((word) => item.dataset.words.toLowerCase().includes(word));
    }
    const shown = items.filter((item) => !item.hidden);
    const holds = (holder) => holder.querySelector("[data-words]:not([hidden])");
    for (const holder of all(".group:has(.cause), .cause, .others", section)) holder.hidden = !holds(holder);
    for (const cause of all(".cause", section)) {
      // Without its example, a cause is only a heading for its other findings.
      cause.classList.toggle("partial", cause.querySelector(".example").hidden);
      if (cause.matches(".partial:not([hidden])")) unfold(cause.querySelector(".others"));
    }
    if (input.value) all("details.group", section).forEach((group) => (group.open = true));
    if (input.value && shown.length <= FEW) shown.forEach(unfold);
    section.querySelector("output").textContent = input.value ? `${shown.length} of ${items.length}` : "";
  }

  const firstOrder = new Map(heads.map((head) => head.closest("table").tBodies[0]).map((body) => [body, [...body.rows]]));
  function sort(head, direction) {
    const body = head.closest("table").tBodies[0];
    const key = (row) => row.cells[head.cellIndex].dataset.value;
    const order = head.matches(".num") ? (a, b) => key(a) - key(b) : (a, b) => key(a).localeCompare(key(b));
    const sign = { ascending: 1, descending: -1 }[direction] ?? 0;
    for (const other of head.parentElement.cells) other.removeAttribute("aria-sort");
    if (sign) head.setAttribute("aria-sort", direction);
    body.append(...[...firstOrder.get(body)].sort((a, b) => sign * order(a, b)));
  }

  // The view is kept with the browser's history entry, so that Back brings it back.
  function remember() {
    const sorts = heads.map((head) => head.getAttribute("aria-sort"));
    history.replaceState({ filters: filters.map((input) => input.value), sorts }, "");
  }

  function restore({ filters: texts, sorts }) {
    filters.forEach((input, index) => {
      input.value = texts[index] ?? "";
      filter(input);
    });
    heads.forEach((head, index) => head.hasAttribute("aria-sort") && !sorts[index] && sort(head, null));
    heads.forEach((head, index) => sorts[index] && sort(head, sorts[index]));
  }

  function openLinked() {
    const linked = document.getElementById(location.hash.slice(1));
    if (linked?.closest("[hidden]") || linked?.matches(".partial")) {
      const input = linked.closest("section").querySelector("input[data-filter]");
      input.value = "";
      filter(input);
    }
    if (linked) unfold(linked);
    linked?.scrollIntoView();
    remember();
  }

  for (const input of filters) {
    input.addEventListener("input", () => {
      filter(input);
      remember();
    });
  }
  for (const head of heads) {
    head.querySelector("button").addEventListener("click", () => {
      const now = head.getAttribute("aria-sort");
      sort(head, (now ? now === "ascending" : head.matches(".num")) ? "descending" : "ascending");
      remember();
    });
  }

  for (const button of all("button.copy")) {
    let reset;
    button.addEventListener("click", async () => {
      const text = button.closest(".block").querySelector("pre");
      getSelection().selectAllChildren(text);
      try {
        await navigator.clipboard.writeText(text.textContent);
        button.textContent = "Copied";
      } catch {
        button.textContent = "Selected"; // the clipboard is closed to this page
      }
      clearTimeout(reset);
      reset = setTimeout(() => (button.textContent = "Copy"), 1500);
    });
  }

  // On a narrow screen each row is a card, and each figure stands under its column's name.
  for (const table of all(".scrolls > table")) {
    const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    for (const { cells } of table.tBodies[0].rows) {
      const spans = [...cells].reduce((sum, cell) => sum + cell.colSpan, 0);
      for (const cell of cells) cell.dataset.title = titles[titles.length - spans + cell.cellIndex];
    }
  }

  const arrive = () => (history.state ? restore(history.state) : openLinked());
  addEventListener("hashchange", arrive);
  addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && openLinked());
  arrive();
  const linked = document.getElementById(location.hash.slice(1));
  if (linked) unfold(linked);
})();
