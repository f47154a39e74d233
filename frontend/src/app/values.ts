// A form's controls as the JSON that the API takes.
//
//   name="a.0.b"     nests; a number makes a list
//   name="ids[]"     collects the values of ticked boxes
//   a lone checkbox  is true or false
//   type="number"    is a number, or null when empty; data-number does the same for other controls
//   data-percent     is divided by 100
//   type="date"      is null when empty, as is any control with data-optional

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;
type Tree = Record<string, unknown>;

function valueOf(control: Control): unknown {
  const { value, type, dataset } = control;
  if (type === "number" || "number" in dataset) {
    return value === "" ? null : Number(value) / ("percent" in dataset ? 100 : 1);
  }
  return value === "" && (type === "date" || "optional" in dataset) ? null : value;
}

export function formValues(form: HTMLFormElement): Tree {
  const root: Tree = {};
  for (const control of [...form.elements] as Control[]) {
    if (!control.name || control.matches(":disabled, button")) continue;
    const unticked = control.matches("[type=checkbox], [type=radio]") && !control.matches(":checked");
    const steps = control.name.replace(/\[\]$/, "").split(".");
    let node = root;
    steps.slice(0, -1).forEach((step, index) => {
      node = (node[step] ??= /^\d+$/.test(steps[index + 1]!) ? [] : {}) as Tree;
    });
    const last = steps.at(-1)!;
    if (control.name.endsWith("[]")) {
      const list = (node[last] ??= []) as unknown[];
      if (!unticked) list.push(valueOf(control));
    } else if (control.type === "checkbox") node[last] = !unticked;
    else if (!unticked) node[last] = valueOf(control);
  }
  return root;
}
