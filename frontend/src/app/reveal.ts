// A dialog that shows links or tokens once. The server keeps only their hashes.

type Item = Record<string, unknown>;

function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function copyable(label: string, value: string): HTMLElement {
  const input = make("input", { readOnly: true, value, ariaLabel: label, onfocus: () => input.select() });
  const copy = make("button", { type: "button" }, "Copy");
  copy.onclick = () => {
    input.select();
    // The Clipboard API needs HTTPS, which a server inside a hospital may not have.
    if (document.execCommand("copy")) copy.textContent = "Copied";
  };
  const row = make("div", { className: "row joined" }, input, copy);
  return make("div", { className: "field" }, make("span", { className: "label" }, label), row);
}

/** One line each, as a spreadsheet or a mail merge takes them. */
function copyAll(lines: string[]): HTMLElement {
  const button = make("button", { type: "button" }, "Copy all");
  button.onclick = () => {
    const fill = (event: ClipboardEvent) => {
      event.clipboardData?.setData("text/plain", lines.join("\n"));
      event.preventDefault();
    };
    document.addEventListener("copy", fill, { once: true });
    if (document.execCommand("copy")) button.textContent = "All copied";
  };
  return button;
}

/** Resolves when the dialog is closed, or at once if the answer holds nothing to show. */
export function reveal(answer: Item | null, member: string, title: string): Promise<void> {
  const items = ((answer?.items ?? [answer]) as (Item | null)[]).filter((item) => item?.[member]) as Item[];
  if (!items.length) return Promise.resolve();
  const dialog = make("dialog", { ariaLabel: title });
  dialog.append(
    make(
      "div",
      { className: "stack" },
      make("h2", {}, title),
      make("p", {}, "Copy this now: it is shown only once."),
      ...items.map((item) => copyable(String(item.email ?? title), String(item[member]))),
      make(
        "div",
        { className: "row" },
        make("button", { className: "primary", onclick: () => dialog.close() }, "Done"),
        ...(items.length > 1 ? [copyAll(items.map((item) => `${item.email}\t${item[member]}`))] : []),
      ),
    ),
  );
  // Escape is too easily pressed for something that cannot be shown again.
  dialog.addEventListener("cancel", (event) => event.preventDefault());
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve()));
}
