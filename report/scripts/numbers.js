// These read and round as suite/values.py and report/formats.py do. tests/report/test_browser.py holds them to that.
const MULTIPLES = new Map(Object.entries({ "": 1, k: 1e3, m: 1e6, b: 1e9, t: 1e12, thousand: 1e3, million: 1e6, billion: 1e9 }));
const YEAR = 365.25 * 86400;
const TIME_UNITS = [[2 * YEAR, YEAR, "years"], [2 * 86400, 86400, "days"], [7200, 3600, "h"], [120, 60, "min"], [0, 1, "s"]];

const tidied = (typed) => typed.toLowerCase().trim().split(/\s+/).join(" ");

// Each reader returns NaN for what it cannot read.
function readCount(typed) {
  let text = tidied(typed);
  if (/^(\d{1,3}([,_' ])\d{3}(\2\d{3})*|\d{1,3}(\.\d{3}){2,})$/.test(text)) text = text.replace(/\D/g, "");
  const match = /^((?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,3})?) ?([a-z]*)$/.exec(text);
  const number = match ? Number(match[1]) * MULTIPLES.get(match[2]) : NaN;
  return number > 0 && Math.abs(number - Math.round(number)) <= 1e-12 * number ? Math.round(number) : NaN;
}

function readPrice(typed) {
  const match = /^[$€£¥]? ?(\d+,\d\d?|(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,2})?) ?[$€£¥]?(?: ?\/ ?h(?:r|our)?)?$/.exec(tidied(typed));
  const number = match ? Number(match[1].replace(",", ".")) : NaN;
  return Number.isFinite(number) ? number : NaN;
}

function rounded(number, decimals) {
  const digits = Math.min(Math.max(decimals, 0), 20);
  const near = decimals < 0 ? Math.round(number / 10 ** -decimals) * 10 ** -decimals : Number(number.toFixed(digits));
  return near.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

// An estimate is [value, low, high], with null for both ends where it has no interval.
const scaled = (estimate, factor) => estimate.map((end) => (end === null ? null : end * factor));
const added = (one, other) => one.map((end, index) => (end === null || other[index] === null ? null : end + other[index]));

function figure([value, low, high], unit = "") {
  const order = (number) => Math.floor(Math.log10(number));
  const magnitude = value > 0 ? order(value) : 0;
  if (low === null) return [rounded(value, 2 - magnitude) + unit, "no interval"];
  const supported = high > low ? -order((high - low) / 3) : 3 - magnitude;
  const decimals = Math.min(Math.max(supported, 1 - magnitude), 3 - magnitude);
  const lowDecimals = low > 0 ? Math.max(decimals, -order(low)) : decimals;
  return [rounded(value, decimals) + unit, `${rounded(low, lowDecimals)}–${rounded(high, decimals)}`];
}

function duration(seconds) {
  const [, unit, name] = TIME_UNITS.find(([least]) => seconds[0] >= least);
  return figure(scaled(seconds, 1 / unit), ` ${name}`);
}

const priceText = (price) => price.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 6 });
