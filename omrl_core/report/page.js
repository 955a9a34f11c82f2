// Click a heading to sort by its column. Missing values stay last, and averages stay below.
document.addEventListener("click", (event) => {
  const heading = event.target.closest("th");
  if (!heading) return;
  const body = heading.closest("table").tBodies[0];
  const numeric = heading.classList.contains("number");
  const order = heading.getAttribute("aria-sort");
  const descending = order ? order === "ascending" : numeric;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const text = (cell) => cell.textContent.replaceAll(",", "");
  const compare = (a, b) =>
    numeric ? a.dataset.value - b.dataset.value : text(a).localeCompare(text(b), "en", { numeric: true });
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    const [noA, noB] = [a, b].map((cell) => "missing" in cell.dataset);
    return noA || noB ? noA - noB : descending ? compare(b, a) : compare(a, b);
  });
  body.append(...rows);
});
