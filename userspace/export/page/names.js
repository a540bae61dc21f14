// Function names where room is short. The function's own name is the part that must stay.
import { element } from "./common.js";

// A dot also begins the suffix of a compiler's copy, as in "parse.isra.0", or is in "libc.so.6".
// In Rust, "::" also begins the type arguments.
const SEPARATOR = /^(::(?!<)|\/|\.(?!\d|(?:abi0|isra|part|constprop|cold|lto_priv|llvm|so)\b))/;

/**
 * "a::B<c::D>::f(e::G)" has the scopes "a::" and "B<c::D>::", the own name "f", and the rest.
 * @type {(label: string) => {scopes: string[], own: string, rest: string}}
 */
export function splitName(label) {
  const scopes = [];
  let start = 0;
  let depth = 0;
  for (let at = 0; at < label.length; at++) {
    // The brackets in an operator's name need not match.
    if (at === start && /^operator\b/.test(label.slice(at))) break;
    if ("<([{".includes(label[at])) depth++;
    if (">)]}".includes(label[at])) depth--;
    const separator = depth === 0 && label.slice(at, at + 12).match(SEPARATOR)?.[0];
    if (!separator || at + separator.length === label.length) continue;
    scopes.push(label.slice(start, at + separator.length));
    start = at + separator.length;
    at = start - 1;
  }
  const last = label.slice(start);
  const own = last.match(/^(operator\(\)|operator[^(]+|[^(<:]+)/)?.[0] ?? last;
  return { scopes, own, rest: last.slice(own.length) };
}

/**
 * Drops the outer scopes until the own name lies within that many letters.
 * @type {(label: string, letters: number) => string}
 */
export function shortenName(label, letters) {
  if (label.length <= letters) return label;
  const { scopes, own, rest } = splitName(label);
  for (let dropped = 0; dropped < scopes.length; dropped++) {
    const start = (dropped > 0 ? "…" : "") + scopes.slice(dropped).join("") + own;
    if (start.length < letters) return start + rest;
  }
  return own + rest;
}

/**
 * The whole label, which wraps after its scopes. The own name stands out.
 * @type {(label: string) => HTMLElement}
 */
export function nameElement(label) {
  const { scopes, own, rest } = splitName(label);
  return element("span", { class: "label" }, [
    ...scopes.flatMap((scope) => [scope, element("wbr")]),
    element("b", {}, [own]),
    rest,
  ]);
}
