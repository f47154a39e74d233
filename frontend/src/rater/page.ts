// Small things that every part of the rater's page needs.
import { make, markSymbol, type Look } from "../viewer";
import type { Label } from "./types";

const MESSAGE_MS = 4000;
let clearing = 0;

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function onClick(id: string, action: () => void): void {
  byId(id).addEventListener("click", action);
}

/** Rewriting the same text would have a screen reader say it again. */
export function setText(element: HTMLElement, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** A short message over the tissue; an empty one clears it. */
export function say(message: string): void {
  byId("message").textContent = message;
  clearTimeout(clearing);
  if (message) clearing = setTimeout(() => say(""), MESSAGE_MS);
}

export function button(action: () => void, ...content: (Node | string)[]): HTMLButtonElement {
  const element = make("button", "", ...content);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}

export function lookOf(labels: Label[], index: number): Look {
  return { shape: index, colour: labels[index]!.colour };
}

/** A key's picture. A screen reader learns the key from the button's `aria-keyshortcuts`. */
export function keyCap(key: string): HTMLElement {
  return Object.assign(make("kbd", "", key), { ariaHidden: "true" });
}

/** A button for each label, with its shape, name and key. */
export function labelButtons(labels: Label[], choose: (index: number) => void): HTMLButtonElement[] {
  return labels.map(({ name, key }, index) => {
    const parts = [keyCap(key), markSymbol(lookOf(labels, index)), make("span", "name", name)];
    return Object.assign(
      button(() => choose(index), ...parts),
      { className: "label", title: name, ariaKeyShortcuts: key },
    );
  });
}

export function pressOnly(buttons: HTMLElement[], pressed: number | undefined): void {
  buttons.forEach((each, index) => (each.ariaPressed = String(index === pressed)));
}

/** The label that a key stands for, or -1. The key's place counts too, since French digits need the shift key. */
export function labelFor(labels: Label[], event: KeyboardEvent): number {
  return labels.findIndex(({ key }) => event.key === key || (!event.shiftKey && event.code === `Digit${key}`));
}

/** Whether the tissue is in front of the rater, with no dialog or curtain over it. */
export function tissueIsShown(): boolean {
  return !document.hidden && !byId("workspace").inert && !document.querySelector("dialog[open]");
}

/** A page that the back button brings out of memory could show a case that has closed since. */
export function reloadOnReturn(): void {
  addEventListener("pagehide", () => (document.body.hidden = true));
  addEventListener("pageshow", (event) => event.persisted && location.reload());
}
