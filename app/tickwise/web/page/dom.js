// Text only ever enters the page as text nodes, so no symbol can become markup.

export const byId = (id) => document.getElementById(id);

export function show(id, text, className = "") {
  const element = byId(id);
  // Writing the same text again would make a screen reader repeat it.
  if (element.textContent !== text) element.textContent = text;
  element.className = className;
}

const maker = (namespace) => (tag, attributes, ...children) => {
  const element = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
};

export const html = maker("http://www.w3.org/1999/xhtml");
export const svg = maker("http://www.w3.org/2000/svg");
