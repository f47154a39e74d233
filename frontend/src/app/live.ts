// Keeps parts of a page up to date. An element with an id and data-live="SECONDS" is replaced by its newer self,
// for as long as that has data-live too. A part that is in use is left alone.

const shown = new WeakMap<Element, string>();

function isInUse(part: Element): boolean {
  const controls = [...part.querySelectorAll<HTMLInputElement>("input, textarea")];
  const edited = (input: HTMLInputElement) =>
    input.matches("[type=checkbox], [type=radio]") ? input.checked !== input.defaultChecked : input.value !== input.defaultValue;
  return (
    controls.some(edited) ||
    part.querySelector("dialog[open], [aria-busy=true], .error[role=alert], :focus-visible, :active") !== null
  );
}

export async function refreshLiveParts(selector = "[data-live]"): Promise<void> {
  const response = await fetch(location.href, { headers: { Accept: "text/html" } }).catch(() => null);
  if (!response?.ok || response.redirected) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll(selector)) {
    const newer = page.getElementById(part.id);
    if (!newer || newer.outerHTML === (shown.get(part) ?? part.outerHTML) || isInUse(part)) continue;
    shown.set(newer, newer.outerHTML);
    part.replaceWith(newer);
  }
}

export function startLiveParts(): void {
  let waited = 0;
  const tick = async () => {
    const parts = [...document.querySelectorAll<HTMLElement>("[data-live]")];
    if (++waited >= Math.min(...parts.map((part) => Number(part.dataset.live))) && !document.hidden) {
      waited = 0;
      await refreshLiveParts();
    }
    setTimeout(tick, 1000);
  };
  setTimeout(tick, 1000);
}
