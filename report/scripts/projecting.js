// Projects for the amount and the price that the reader types. Null is an empty field, and NaN one that cannot be read.
function readField(id, read, said) {
  const field = document.getElementById(id);
  const value = field.value.trim() ? read(field.value) : null;
  field.setAttribute("aria-invalid", Number.isNaN(value));
  document.getElementById(`${id}-said`).textContent = value === null ? said.empty : Number.isNaN(value) ? said.bad : said.good(value);
  return value;
}

function show(cell, value, [text, interval] = ["–"]) {
  cell.replaceChildren(text);
  if (interval) cell.append(Object.assign(document.createElement("small"), { textContent: interval }));
  if (Number.isFinite(value)) cell.dataset.sort = value;
  else delete cell.dataset.sort;
}

function projectRow(row, typedItems, typedPrice) {
  const given = (name) => JSON.parse(row.dataset[name]);
  const cell = (name) => row.querySelector(`.${name}`);
  const items = typedItems ?? given("epoch") ?? NaN;
  const price = typedPrice ?? given("price") ?? NaN;
  const seconds = added(given("startup"), scaled(given("item"), items));
  const cost = scaled(seconds, price / 3600);
  const isKnown = (estimate) => estimate.every((end) => end === null || Number.isFinite(end));
  const amount = `${typedItems === null ? "one epoch, " : ""}${rounded(items, 0)} ${row.dataset.unit}`;
  show(cell("amount"), items, Number.isNaN(items) ? undefined : [amount]);
  show(cell("time"), seconds[0], isKnown(seconds) ? duration(seconds) : undefined);
  show(cell("price"), price, Number.isNaN(price) ? undefined : [priceText(price)]);
  show(cell("cost"), cost[0], isKnown(cost) ? figure(cost) : undefined);
}

function projectAll(calculator) {
  const items = readField("items", readCount, {
    empty: "Leave it empty for one epoch, where the size of an epoch is known.",
    bad: "That is not a whole number above zero. Write it like 3000000, 3e6 or 3M.",
    good: (count) => `Read as ${rounded(count, 0)}.`,
  });
  const price = readField("price", readPrice, {
    empty: "Leave it empty for the price in the suite file, if there is one.",
    bad: "That is not a price. Write it like 3.67.",
    good: (number) => `Read as ${priceText(number)}.`,
  });
  calculator.querySelectorAll("tr[data-item]").forEach((row) => projectRow(row, items, price));
  calculator.querySelector("table").dispatchEvent(new Event("recalculated"));
}

const calculator = document.getElementById("calculator");
if (calculator) {
  calculator.addEventListener("input", () => projectAll(calculator));
  projectAll(calculator);
  document.querySelectorAll(".scripted").forEach((element) => (element.hidden = false));
}
