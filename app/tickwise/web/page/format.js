export const fixed = (value, digits) =>
  value == null ? "–" : value.toFixed(digits).replace(/^-(?=[0.]*$)/, "").replace("-", "−");

export const percent = (value, digits = 1) => (value == null ? "–" : `${fixed(100 * value, digits)}%`);

export const count = (value) => Math.round(value).toLocaleString("en-US");

/** The decimals that give a number of this size so many figures. */
export const decimals = (size, figures) =>
  Math.min(12, Math.max(0, figures - 1 - Math.floor(Math.log10(Math.abs(size) || 1))));

export const priceDecimals = (spot) => Math.max(2, decimals(spot, 4));

export const iso = (milliseconds) => new Date(milliseconds).toISOString().replace("T", " ");

const UNITS = [["y", 365 * 86400], ["mo", (365 * 86400) / 12], ["d", 86400], ["h", 3600], ["min", 60]];

export function duration(seconds) {
  const [name, length] = UNITS.find(([, length]) => seconds >= 0.999 * length) ?? ["s", 1];
  const amount = seconds / length;
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${name}`;
}

export const maturity = ({ expiry, years }) => expiry?.slice(0, 10) ?? duration(years * 365 * 86400);
