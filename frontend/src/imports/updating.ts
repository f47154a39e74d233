// Brings a part of the page in line with a newer copy, in place, so that focus, typing and a click under way survive.

function isBeingTyped(element: Element): boolean {
  return element === document.activeElement && element.matches("input:not([type=checkbox], [type=radio])");
}

export function update(shown: Element, newer: Element): void {
  const [own, theirs] = [[...shown.childNodes], [...newer.childNodes]];
  const chosen = newer instanceof HTMLSelectElement ? newer.value : null;
  for (const name of shown.getAttributeNames()) if (!newer.hasAttribute(name)) shown.removeAttribute(name);
  const typed = isBeingTyped(shown) ? (shown as HTMLInputElement).value : null;
  for (const { name, value } of newer.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  if (own.length !== theirs.length || own.some((node, place) => node.nodeName !== theirs[place]!.nodeName)) {
    shown.replaceChildren(...theirs);
  } else {
    own.forEach((node, place) => {
      if (node instanceof Element) update(node, theirs[place] as Element);
      else if (node.nodeValue !== theirs[place]!.nodeValue) node.nodeValue = theirs[place]!.nodeValue;
    });
  }
  if (shown instanceof HTMLSelectElement) shown.value = chosen!;
  if (shown instanceof HTMLInputElement) {
    shown.checked = shown.defaultChecked;
    if (shown.value !== (typed ?? shown.defaultValue)) shown.value = typed ?? shown.defaultValue;
  }
}
